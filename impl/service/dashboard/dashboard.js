// Draws api/v1/overview, and keeps it current. Users' text only ever becomes a text node.

/**
 * @typedef {{green: ?number, red: ?number, probe: number, attempt: number}} Bisection
 * @typedef {{at: number, state: string, phase: string, bisection: ?Bisection}} Step
 * @typedef {{
 *   id: number, kind: "batch" | "restack" | "merge", state: string, base: string,
 *   branches: string[], requester: string, cancelled: boolean, admitted_at: number,
 *   changed_at: number, bisection: ?Bisection, landed: number, culprit: ?string,
 *   reason: ?string, log: ?string, timeline?: Step[], unchecked?: boolean,
 * }} Job
 * @typedef {{
 *   id: number, branch: string, base: string, state: string, title: ?string, batch: ?number,
 *   pull: ?{number: number, url: string}, reason: ?string, log: ?string, queued_at: number,
 *   changed_at: number, unchecked?: boolean,
 * }} Entry
 * @typedef {{
 *   repository: string, counts: Record<string, number>, queue: Entry[], history: Entry[],
 *   active_jobs: Job[], ended_jobs: Job[], problems: string[],
 * }} Overview
 * @typedef {Node | string | null | false} Child
 */

const REFRESH_MS = 1000;
const TIMEOUT_MS = 10_000;
const TOKEN_KEY = "stackwright-token";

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
  queued: "idle", bisecting: "warn", unchecked: "warn",
};

/** The states that speak of a check. */
const CHECKING = ["testing", "bisecting"];

/**
 * Spells out what could break or reorder a line, as `inline` does for the terminal.
 * @param {string} text
 */
function inline(text) {
  /** @type {Record<string, string>} */
  const short = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };
  const spell = (/** @type {string} */ letter) =>
    short[letter] ?? `\\u{${letter.charCodeAt(0).toString(16)}}`;
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, spell);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {...Child} children
 */
function element(tag, classes, ...children) {
  const made = document.createElement(tag);
  made.className = classes;
  const present = children.filter((child) => child !== null && child !== false);
  made.append(...present.map((child) => (typeof child === "string" ? inline(child) : child)));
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

/**
 * What lands unchecked passes through the same states, but nothing tests it there.
 * @param {Entry | Job} item
 */
const stateOf = ({ state, unchecked }) => (unchecked && CHECKING.includes(state) ? "merging" : state);

/** @param {Entry | Job} item */
const mark = ({ unchecked = false }) => unchecked && badge("unchecked");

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
  const button = element("button", "", "Log");
  button.addEventListener("click", () => showLog(job));
  return element("p", "why", short, " ", log !== null && button);
}

/** @param {Job} job */
function stateMachine(job) {
  const usual = STATES[job.kind].filter((state) => !(job.unchecked && CHECKING.includes(state)));
  const current = stateOf(job);
  const states = usual.includes(current) ? usual : [...usual.slice(0, -1), current];
  const visited = new Set(job.timeline?.map((step) => step.state));
  const steps = states.map((state) => {
    const step = element("li", visited.has(state) ? "visited" : "", words(state));
    if (state === current) {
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
function standing({ bisection, landed, culprit, branches, unchecked }, length) {
  if (length <= landed) return ["good", "landed"];
  if (branches[length - 1] === culprit) return ["bad", "culprit"];
  if (bisection === null || unchecked) return ["idle", ""];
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
const workings = (job) => [stateMachine(job), members(job), !job.unchecked && probes(job)];

/** @param {Job} job */
function activeJob(job) {
  const state = badge(job.cancelled ? "cancelling" : stateOf(job));
  const top = element("div", "line", state, heading(job), mark(job), time(job.admitted_at));
  return element("li", "", top, ...workings(job), explanation(job, job.id));
}

/** @param {Job} job */
function endedJob(job) {
  const cells = [badge(job.state), heading(job), mark(job), time(job.changed_at)];
  const top = element("summary", "line", ...cells);
  const details = element("details", "", top);
  details.addEventListener("toggle", async () => {
    if (!details.open) return;
    const full = await get(`api/v1/jobs/${job.id}`).then((it) => it.json()).catch(() => job);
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
  const cells = [badge(stateOf(entry)), name, mark(entry), time(entry.changed_at)];
  const top = element("div", "line", ...cells);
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
  document.title = `${inline(repository)} · Stackwright`;
  region("repository").textContent = inline(repository);
  fill("problems", problems, (text) => element("li", "bad", text), "");
  const tile = (/** @type {[string, number]} */ [state, count]) =>
    element("div", tone(state), element("dt", "", state), element("dd", "", String(count)));
  const merging = queue.filter((entry) => stateOf(entry) === "merging").length;
  /** @type {Record<string, number>} */
  const shown = { ...counts, merging, testing: Math.max(0, (counts.testing ?? 0) - merging) };
  const states = ["queued", "testing", "merging", "merged", "ejected", "removed"];
  /** @type {[string, number][]} */
  const tiles = states.filter((s) => s !== "merging" || merging > 0).map((s) => [s, shown[s] ?? 0]);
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

/** The service wants a token, or another one. */
class Unauthorized extends Error {}

/** The service answers, and says why it cannot do its work. */
class Unavailable extends Error {}

/** This tab's storage, unless the browser's settings deny it. */
function storage() {
  try {
    return sessionStorage;
  } catch {
    return null;
  }
}

let token = storage()?.getItem(TOKEN_KEY) ?? null;

/** @param {string} path */
async function get(path) {
  // No header can carry any other text, so no token is like it.
  if (token !== null && !/^[\t -~]+$/.test(token)) throw new Unauthorized();
  const headers = new Headers(token === null ? {} : { Authorization: `Bearer ${token}` });
  const response = await fetch(path, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.status === 401) throw new Unauthorized("the token was refused");
  if (response.status === 503) throw new Unavailable((await response.json()).failure.message);
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response;
}

/**
 * A link could bear the token only in its URL, so the log is fetched and shown here.
 * @param {?number} job
 */
async function showLog(job) {
  const text = await get(`api/v1/jobs/${job}/log`)
    .then((response) => response.text())
    .catch((error) => `The log cannot be read: ${error.message}`);
  const line = (/** @type {string} */ one) => one.split("\t").map(inline).join("\t");
  region("log-title").textContent = `The check's output in job ${job}`;
  region("log-text").textContent = text.split(/\r?\n/).map(line).join("\n");
  logDialog.showModal();
}

/** Shows the form in place of everything else, until a token has been entered. */
async function askForToken() {
  const [form, field] = [region("sign-in"), /** @type {HTMLInputElement} */ (region("token"))];
  region("refusal").textContent = token === null ? "" : "The service refused that token.";
  field.ariaInvalid = String(token !== null);
  storage()?.removeItem(TOKEN_KEY);
  logDialog.close();
  form.hidden = false;
  field.focus();
  await new Promise((entered) => form.addEventListener("submit", entered, { once: true }));
  token = field.value.trim();
  storage()?.setItem(TOKEN_KEY, token);
  field.value = "";
  region("refusal").textContent = "";
}

async function refresh() {
  const connection = region("connection");
  const show = (/** @type {string} */ className, /** @type {string} */ textContent) => {
    if (connection.className !== className) Object.assign(connection, { className, textContent });
  };
  let pause = REFRESH_MS;
  try {
    if (!document.hidden) {
      draw(await (await get("api/v1/overview")).json());
      region("sign-in").hidden = true;
      show("good", "Live");
    }
  } catch (error) {
    if (error instanceof Unauthorized) {
      show("warn", "Needs a token");
      await askForToken();
      pause = 0;
    } else if (error instanceof Unavailable) {
      fill("problems", [error.message], (text) => element("li", "bad", text), "");
      show("bad", "Not current: the service has a problem");
    } else {
      show("bad", "Not current: the service does not answer");
    }
  }
  updateTimes();
  setTimeout(refresh, pause);
}

const logDialog = /** @type {HTMLDialogElement} */ (region("log"));
region("log-close").addEventListener("click", () => logDialog.close());
region("sign-in").addEventListener("submit", (event) => event.preventDefault());
await refresh();

export {};
