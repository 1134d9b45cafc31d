// The report's lanes and stepper. A trace's text reaches the page only as text nodes.

/**
 * Each name, with the steps at which it changes and the place in `values` of what it becomes.
 * @typedef {[string, [number, number | null][]][]} Timeline
 * @typedef {{ name: string, parents: number[], red: boolean }} Commit
 * @typedef {{ kind: string, plan: string[], row: Timeline, refs: Timeline }} Job
 * @typedef {[text: number, lane: string, worker: number | null, fault: string | null]} Step
 * @typedef {{ values: any[], steps: Step[], commits: Commit[], jobs: Job[], branches: Timeline,
 *   staging: Timeline, workers: Timeline, network: Timeline, queue: Timeline }} Frames
 * @typedef {{ kind: string, title: string, wording: string, step: number | null }} Verdict
 * @typedef {{ setting: string, about: string | null, flaws: [string, string][], verdict: Verdict,
 *   loopAfter: number | null, frames: Frames }} Report
 * @typedef {{ name: string, value: any, changed: boolean }} Fact
 * @typedef {{ name: string, kind: string, changed: boolean }} Label
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Report} */
const report = JSON.parse(byId("data").textContent ?? "");
const { frames, verdict } = report;
const slider = /** @type {HTMLInputElement} */ (byId("slider"));
const last = frames.steps.length;
const lanes = ["users", ...frames.workers.map(([name]) => name), "store", "git", "forge"];

/** The height of a commit's line, which `page.css` repeats, and the width of a column. */
const LINE = 24;
const COLUMN = 16;

let current = 0;

/**
 * @param {string} name
 * @param {string} classes
 * @param {(Node | string)[]} children
 */
function element(name, classes, ...children) {
  const made = document.createElement(name);
  made.className = classes;
  made.append(...children);
  return made;
}

/**
 * @param {string} name
 * @param {Record<string, string | number>} attributes
 */
function shape(name, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, String(value));
  return made;
}

/**
 * @param {string} classes
 * @param {string} text
 */
const tag = (classes, text) => element("span", `tag ${classes}`, text);

/**
 * What a timeline holds after a step.
 * @param {Timeline} timeline
 * @param {number} step
 * @returns {Fact[]}
 */
function factsAt(timeline, step) {
  return timeline.flatMap(([name, changes]) => {
    const [since, place] = changes.findLast(([at]) => at <= step) ?? [0, null];
    const changed = step > 0 && since === step;
    return place === null ? [] : [{ name, value: frames.values[place], changed }];
  });
}

/**
 * The refs on each commit that has any.
 * @param {number} step
 */
function labelsAt(step) {
  /** @type {Map<number, Label[]>} */
  const labels = new Map();
  /** @type {(timeline: Timeline, kind: string, prefix: string) => void} */
  const add = (timeline, kind, prefix) => {
    for (const { name, value, changed } of factsAt(timeline, step)) {
      for (const commit of new Set(value)) {
        labels.set(commit, [...(labels.get(commit) ?? []), { name: prefix + name, kind, changed }]);
      }
    }
  };
  add(frames.branches, "branch", "");
  add(frames.staging, "private", "");
  frames.jobs.forEach((job, index) => add(job.refs, "private", `job ${index + 1} `));
  return labels;
}

/**
 * These commits and their ancestors.
 * @param {Iterable<number>} tips
 */
function reachable(tips) {
  const found = new Set(tips);
  for (const commit of found) frames.commits[commit].parents.forEach((parent) => found.add(parent));
  return found;
}

/**
 * Children before parents, with each line of history kept together, as `git log --graph` has them.
 * @param {Set<number>} commits
 */
function inLogOrder(commits) {
  /** @type {Map<number, number>} */
  const children = new Map();
  for (const commit of commits) {
    for (const parent of frames.commits[commit].parents) {
      children.set(parent, (children.get(parent) ?? 0) + 1);
    }
  }
  const ready = [...commits].filter((commit) => !children.has(commit)).sort((a, b) => a - b);
  const order = [];
  for (let commit = ready.pop(); commit !== undefined; commit = ready.pop()) {
    order.push(commit);
    for (const parent of frames.commits[commit].parents) {
      children.set(parent, (children.get(parent) ?? 0) - 1);
      if (children.get(parent) === 0) ready.push(parent);
    }
  }
  return order;
}

/**
 * Gives each commit a column, which is kept free from its first child down to it.
 * @param {number[]} order
 */
function columnsOf(order) {
  /** @type {(number | null)[]} */
  const awaited = [];
  /** @param {number} commit */
  const claim = (commit) => {
    const column = [commit, null].map((held) => awaited.indexOf(held)).find((at) => at >= 0);
    const chosen = column ?? awaited.length;
    awaited[chosen] = commit;
    return chosen;
  };
  return order.map((commit) => {
    const column = claim(commit);
    awaited[column] = null;
    const [first, ...others] = frames.commits[commit].parents;
    if (first !== undefined && !awaited.includes(first)) awaited[column] = first;
    others.forEach(claim);
    return column;
  });
}

/** @param {number} step */
function drawGraph(step) {
  const labels = labelsAt(step);
  const kept = reachable(labels.keys());
  /** @param {number} at */
  const tips = (at) => factsAt(frames.branches, at).flatMap(({ value }) => value);
  const published = reachable(tips(step));
  // What this step took off the branches stays for one step, so that a loss can be seen.
  const order = inLogOrder(reachable([...kept, ...tips(Math.max(step - 1, 0))]));
  const columns = columnsOf(order);
  const rows = new Map(order.map((commit, row) => [commit, row]));
  /** @param {number} row */
  const centre = (row) => [(columns[row] + 0.5) * COLUMN, (row + 0.5) * LINE];

  const width = (columns.reduce((a, b) => Math.max(a, b), 0) + 1.5) * COLUMN;
  const picture = shape("svg", { width, height: order.length * LINE, "aria-hidden": "true" });
  const [edges, dots, list] = [shape("g", {}), shape("g", {}), element("ol", "")];
  order.forEach((commit, row) => {
    const { name, parents, red } = frames.commits[commit];
    const [x, y] = centre(row);
    const dropped = kept.has(commit) ? "" : "dropped";
    for (const parent of parents) {
      const [toX, toY] = centre(rows.get(parent) ?? row);
      const bend = `C${x} ${y + LINE * 0.7} ${toX} ${y + LINE * 0.3} ${toX} ${y + LINE}`;
      edges.append(shape("path", { d: `M${x} ${y}${bend}V${toY}`, class: dropped }));
    }
    const look = [dropped, published.has(commit) ? "" : "private", red ? "red" : ""].join(" ");
    dots.append(shape("circle", { cx: x, cy: y, r: 4, class: look }));
    const line = element("li", dropped, element("code", "", name));
    for (const label of labels.get(commit) ?? []) {
      line.append(tag(label.changed ? `${label.kind} changed` : label.kind, label.name));
    }
    if (red) line.append(tag("fault", "not green"));
    if (dropped) line.append(tag("note", "left behind"));
    list.append(line);
  });
  picture.append(edges, dots);
  const graph = byId("graph");
  graph.replaceChildren(picture, list);
  const moved = list.querySelector(".branch.changed");
  if (moved instanceof HTMLElement) graph.scrollTop = moved.offsetTop - graph.clientHeight / 2;
}

/** @param {Fact[]} facts */
function table(facts) {
  const cells = facts.flatMap(({ name, value, changed }) => [
    element("dt", "", name),
    element("dd", changed ? "changed" : "", value),
  ]);
  return element("dl", "", ...cells);
}

/** @param {number} step */
function drawJobs(step) {
  const [active, ended] = [element("div", ""), element("div", "")];
  frames.jobs.forEach(({ kind, plan: [base, ...heads], row }, index) => {
    const facts = factsAt(row, step);
    if (facts.length === 0) return;
    const [state, phase] = facts;
    const named = heads.length > 4 ? `${heads[0]} and ${heads.length - 1} more` : heads.join(", ");
    const folded = phase.value === "ended" && !facts.some(({ changed }) => changed);
    const about = element("span", "", folded ? state.value : `${named} on ${base}`);
    const title = element("summary", "", element("h2", "", `Job ${index + 1}: ${kind}`, about));
    const card = element("details", "", title, table(facts));
    card.toggleAttribute("open", !folded);
    (folded ? ended : active).prepend(element("section", "job", card));
  });
  byId("jobs").replaceChildren(active);
  /** @type {[string, Timeline][]} */
  const others = [["Workers", frames.workers], ["In the network", frames.network], ["Queue", frames.queue]];
  const cards = others.flatMap(([title, timeline]) => {
    const facts = factsAt(timeline, step);
    return facts.length > 0 ? [element("section", "", element("h2", "", title), table(facts))] : [];
  });
  byId("others").replaceChildren(...cards, ended);
}

/**
 * @param {Step} step
 * @param {number} number
 */
function stepLine([text, lane, worker, fault], number) {
  const to = lanes.indexOf(lane === "worker" ? `worker ${worker}` : lane);
  const from = worker === null ? to : lanes.indexOf(`worker ${worker}`);
  const track = element("span", "track");
  track.style.setProperty("--from", String(from));
  track.style.setProperty("--to", String(to));
  const words = element("p", "", frames.values[text]);
  if (fault !== null) words.append(tag("fault", fault.replaceAll("-", " ")));
  if (number - 1 === report.loopAfter) words.append(tag("fault", "repeats for ever from here"));
  if (number === verdict.step) words.append(tag(`verdict ${verdict.kind}`, verdict.kind));
  const classes = [lane, fault === null ? "" : "faulty", from === to ? "" : "sent"].join(" ");
  const line = element("li", classes, element("span", "number", String(number)), track, words);
  line.addEventListener("click", () => show(number));
  return line;
}

/** The next step that is a fault, going round at the end, or 0 if there is none. */
function nextFault() {
  /** @param {number} after */
  const first = (after) => frames.steps.findIndex((step, at) => at >= after && step[3] !== null) + 1;
  return first(current) || first(0);
}

/** @param {number} step */
function show(step) {
  const lines = byId("steps").children;
  lines[current].removeAttribute("aria-current");
  current = Math.min(Math.max(step, 0), last);
  lines[current].setAttribute("aria-current", "step");
  slider.value = String(current);
  byId("position").textContent = `Step ${current} of ${last}`;
  for (const id of ["first", "back"]) byId(id).toggleAttribute("disabled", current === 0);
  for (const id of ["forward", "last"]) byId(id).toggleAttribute("disabled", current === last);
  drawGraph(current);
  drawJobs(current);
  lines[current].scrollIntoView({ block: "nearest" });
}

function drawHeader() {
  document.title = `${verdict.title} · Stackwright replay`;
  byId("verdict").className = verdict.kind;
  byId("title").textContent = verdict.title;
  byId("wording").textContent = verdict.wording;
  const flaws = report.flaws.map(([name, summary]) => `${name}: ${summary}`);
  for (const text of [report.about, report.setting, ...flaws]) {
    if (text !== null) byId("setting").append(element("p", "", text));
  }
}

function drawLanes() {
  byId("sequence").style.setProperty("--lanes", String(lanes.length));
  byId("lanes").append(...lanes.map((name) => element("span", "", name)));
  const blank = [element("span", "number", "0"), element("span", "")];
  const start = element("li", "", ...blank, element("p", "", "at the start"));
  start.addEventListener("click", () => show(0));
  byId("steps").append(start);
  frames.steps.forEach((step, index) => byId("steps").append(stepLine(step, index + 1)));
}

function listen() {
  /** @type {[button: string, keys: string[], target: () => number][]} */
  const moves = [
    ["first", ["Home"], () => 0],
    ["back", ["ArrowLeft", "ArrowUp"], () => current - 1],
    ["forward", ["ArrowRight", "ArrowDown"], () => current + 1],
    ["last", ["End"], () => last],
    ["fault", [], nextFault],
  ];
  for (const [id, , target] of moves) byId(id).addEventListener("click", () => show(target()));
  document.addEventListener("keydown", (event) => {
    const move = moves.find(([, keys]) => keys.includes(event.key));
    if (move === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    // Otherwise a focused slider would take a step of its own.
    event.preventDefault();
    show(move[2]());
  });
  slider.max = String(last);
  slider.addEventListener("input", () => show(slider.valueAsNumber));
  byId("fault").toggleAttribute("disabled", nextFault() === 0);
}

drawHeader();
drawLanes();
listen();
show(verdict.step ?? last);
