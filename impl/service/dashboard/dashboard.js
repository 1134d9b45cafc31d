// Draws api/v1/overview, and keeps it current. Users' text only ever becomes a text node.

/**
 * @typedef {{green: ?number, red: ?number, probe: number, attempt: number}} Bisection
 * @typedef {{at: number, state: string, phase: string, bisection: ?Bisection}} Step
 * @typedef {{
 *   id: number, kind: "batch" | "restack" | "merge", state: string, base: string,
 *   branches: string[], requester: string, cancelled: boolean, admitted_at: number,
 *   changed_at: number, bisection: ?Bisection, landed: number, culprit: ?string,
 *   reason: ?string, log: ?string, timeline?: Step[],
 * }} Job
 * @typedef {{
 *   id: number, branch: string, base: string, state: string, title: ?string, batch: ?number,
 *   pull: ?{number: number, url: string}, reason: ?string, log: ?string, queued_at: number,
 *   changed_at: number,
 * }} Entry
 * @typedef {{
 *   repository: string, counts: Record<string, number>, queue: Entry[], history: Entry[],
 *   active_jobs: Job[], ended_jobs: Job[], problems: string[],
 * }} Overview
 * @typedef {Node | string | null | false} Child
 */

const REFRESH_MS = 1000;
const TIMEOUT_MS = 10_000;

/** The states that a job of each kind may pass through, in order. */
const STATES = {
  batch: ["staging", "testing", "bisecting", "merging", "merged"],
  restack: ["validating", "rewriting", "publishing", "waiting_for_checks", "completed"],
  merge: ["preparing", "landing", "recording", "completed"],
};

const NAMES = { batch: "Batch", restack: "Restack", merge: "Stack merge" };

/** @type {Record<string, string>} */
const TONES = {
  merged: "good", completed: "good", ejected: "bad", blocked: "bad", failed: "bad", stopped: "bad",
  diverged: "bad", stale_refs: "bad", removed: "idle", superseded: "idle", cancelled: "idle",
  queued: "idle", bisecting: "warn",
};

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {...Child} children
 */
function element(tag, classes, ...children) {
  const made = document.createElement(tag);
  made.className = classes;
  made.append(...children.filter((child) => child !== null && child !== false));
  return made;
}

/** @param {string} id */
function region(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} state */
const tone = (state) => TONES[state] ?? "busy";

/** @param {string} state */
const words = (state) => state.replaceAll("_", " ");

/** @param {string} state */
const badge = (state) => element("span", `badge ${tone(state)}`, words(state));

/** @param {string} name */
const branch = (name) => element("bdi", "branch", name);

/**
 * @param {string} address
 * @param {string} text
 */
function link(address, text) {
  return Object.assign(element("a", "", text), { href: address });
}

/** @param {number} millis */
function time(millis) {
  const date = new Date(millis);
  const attributes = { dateTime: date.toISOString(), title: date.toLocaleString() };
  return Object.assign(element("time", ""), attributes);
}

function updateTimes() {
  for (const one of document.querySelectorAll("time")) {
    const seconds = Math.max(0, (Date.now() - Date.parse(one.dateTime)) / 1000);
    const units = /** @type {const} */ ([[86400, "d"], [3600, "h"], [60, "min"]]);
    const [size, unit] = units.find(([size]) => seconds >= size) ?? [1, "s"];
    one.textContent = `${Math.floor(seconds / size)} ${unit} ago`;
  }
}

/**
 * @param {{reason: ?string, log: ?string}} why
 * @param {?number} job
 */
function explanation({ reason, log }, job) {
  if (reason === null) return null;
  const short = reason.replace(/\b([0-9a-f]{10})[0-9a-f]{30}\b/g, "$1");
  return element("p", "why", short, " ", log !== null && link(`api/v1/jobs/${job}/log`, "Log"));
}

/** @param {Job} job */
function stateMachine(job) {
  const usual = STATES[job.kind];
  const states = usual.includes(job.state) ? usual : [...usual.slice(0, -1), job.state];
  const visited = new Set(job.timeline?.map((step) => step.state));
  const steps = states.map((state) => {
    const step = element("li", visited.has(state) ? "visited" : "", words(state));
    if (state === job.state) {
      step.className = `current ${tone(state)}`;
      step.ariaCurrent = "step";
    }
    return step;
  });
  return element("ol", "machine", ...steps);
}

/**
 * What is known of the member that ends the prefix of this length.
 * @param {Job} job
 * @param {number} length
 * @returns {[string, string]} a tone and its meaning
 */
function standing({ bisection, landed, culprit, branches }, length) {
  if (length <= landed) return ["good", "landed"];
  if (branches[length - 1] === culprit) return ["bad", "culprit"];
  if (bisection === null) return ["idle", ""];
  if (bisection.red === null) return ["busy", "testing"];
  if (length <= (bisection.green ?? 0)) return ["good", "passed"];
  if (length > bisection.red) return ["idle", "waits"];
  return length <= bisection.probe ? ["warn", "testing"] : ["bad", "suspect"];
}

/** @param {Job} job */
function members(job) {
  const member = (/** @type {string} */ name, /** @type {number} */ index) => {
    const [shade, meaning] = standing(job, index + 1);
    return element("li", shade, branch(name), meaning !== "" && element("small", "", meaning));
  };
  return element("ol", "members", ...job.branches.map(member));
}

/**
 * One bar for each prefix that was checked. The step after it says how that went.
 * @param {Job} job
 */
function probes({ timeline = [], branches }) {
  const rows = timeline.flatMap(({ bisection, phase }, index) => {
    if (bisection === null) return [];
    const [{ probe }, next] = [bisection, timeline[index + 1]];
    const passed = next?.bisection ? next.bisection.green === probe : next?.state === "merging";
    const failed = next?.bisection ? !passed : next?.state === "ejected";
    const open = next === undefined ? ["warn", "running"] : ["idle", words(next.state)];
    const [shade = "", result = ""] = passed ? ["good", "passed"] : failed ? ["bad", "failed"] : open;
    const bar = element("span", "bar");
    bar.style.width = `${(100 * probe) / branches.length}%`;
    const prefix = probe === 0 ? "the base alone" : `first ${probe} of ${branches.length}`;
    const label = phase === "confirming" ? `${prefix}, again` : prefix;
    const cells = [element("span", "", label), element("span", "track", bar)];
    return [element("li", shade, ...cells, element("span", "result", result))];
  });
  return rows.length > 0 && element("ol", "probes", ...rows);
}

/** @param {Job} job */
function heading(job) {
  const by = job.requester !== "" && `, for ${job.requester}`;
  const name = element("strong", "", `${NAMES[job.kind]} ${job.id}`);
  return element("span", "title", name, " onto ", branch(job.base), by);
}

/** @param {Job} job */
const workings = (job) => [stateMachine(job), members(job), probes(job)];

/** @param {Job} job */
function activeJob(job) {
  const state = badge(job.cancelled ? "cancelling" : job.state);
  const top = element("div", "line", state, heading(job), time(job.admitted_at));
  return element("li", "", top, ...workings(job), explanation(job, job.id));
}

/** @param {Job} job */
function endedJob(job) {
  const top = element("summary", "line", badge(job.state), heading(job), time(job.changed_at));
  const details = element("details", "", top);
  details.addEventListener("toggle", async () => {
    if (!details.open) return;
    const full = /** @type {Job} */ (await get(`api/v1/jobs/${job.id}`).catch(() => job));
    details.replaceChildren(top, element("div", "", ...workings(full)));
  });
  return element("li", "", details, explanation(job, job.id));
}

/** @param {Entry} entry */
function entryRow(entry) {
  const { pull, title } = entry;
  const number = pull !== null && /^https?:/.test(pull.url) && link(pull.url, `#${pull.number}`);
  const subject = title !== null && element("bdi", "subject", title);
  const name = element("span", "title", branch(entry.branch), " ", number, " ", subject);
  const top = element("div", "line", badge(entry.state), name, time(entry.changed_at));
  return element("li", "", top, explanation(entry, entry.batch));
}

/** @type {Map<string, Map<string, HTMLElement>>} */
const drawn = new Map();

/**
 * Leaves unchanged rows where they are, which keeps selections, focus and open details.
 * @template Item
 * @param {string} id
 * @param {Item[]} items
 * @param {(item: Item) => HTMLElement} draw
 * @param {string} note a last line, unless it is empty
 */
function fill(id, items, draw, note) {
  const [list, before] = [region(id), drawn.get(id)];
  const rows = new Map();
  for (const item of items) {
    const key = JSON.stringify(item);
    rows.set(key, before?.get(key) ?? draw(item));
  }
  if (note !== "") rows.set(note, before?.get(note) ?? element("li", "note", note));
  for (const [key, row] of before ?? []) if (!rows.has(key)) row.remove();
  [...rows.values()].forEach((row, index) => {
    if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
  });
  drawn.set(id, rows);
}

/** @param {Overview} overview */
function draw({ repository, problems, counts, queue, history, active_jobs, ended_jobs }) {
  document.title = `${repository} · Stackwright`;
  region("repository").textContent = repository;
  fill("problems", problems, (text) => element("li", "bad", text), "");
  const tile = (/** @type {[string, number]} */ [state, count]) =>
    element("div", tone(state), element("dt", "", state), element("dd", "", String(count)));
  /** @type {[string, number][]} */
  const tiles = ["queued", "testing", "merged", "ejected", "removed"].map((s) => [s, counts[s] ?? 0]);
  fill("counts", tiles, tile, "");

  const ifEmpty = (/** @type {unknown[]} */ items, /** @type {string} */ note) =>
    items.length === 0 ? note : "";
  const waiting = queue.filter((entry) => entry.state === "queued");
  const more = (counts.queued ?? 0) - waiting.length;
  const rest = more > 0 ? `And ${more} more.` : ifEmpty(waiting, "Nothing is waiting.");
  fill("active", active_jobs, activeJob, ifEmpty(active_jobs, "Nothing is running."));
  fill("queue", waiting, entryRow, rest);
  fill("history", history, entryRow, ifEmpty(history, "No change has left the queue yet."));
  fill("ended", ended_jobs, endedJob, ifEmpty(ended_jobs, "No job has ended yet."));
}

/**
 * @param {string} path
 * @returns {Promise<unknown>}
 */
async function get(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response.json();
}

async function refresh() {
  const connection = region("connection");
  const show = (/** @type {string} */ className, /** @type {string} */ textContent) => {
    if (connection.className !== className) Object.assign(connection, { className, textContent });
  };
  try {
    if (!document.hidden) draw(/** @type {Overview} */ (await get("api/v1/overview")));
    show("good", "Live");
  } catch {
    show("bad", "Not current: the service does not answer");
  }
  updateTimes();
  setTimeout(refresh, REFRESH_MS);
}

await refresh();

export {};
