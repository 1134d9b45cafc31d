// The commits after a step, with the refs on each and what each contains.

import { checksAt, factsAt } from "./data.js";
import { byId, element, reveal, shape, table, tag } from "./dom.js";
import { columnsOf, inLogOrder, reachable, treeOf } from "./history.js";

/** @import { Commit, FileChange, Run } from "./data.js" */

/** The height of a line of text with its padding, and the width of a column. */
const LINE = 24;
const COLUMN = 14;

/** How many of its files a commit shows until it is opened. */
const FILES_SHOWN = 3;

/**
 * The commits that the reader has opened, which stay so from step to step.
 * @type {Set<Commit>}
 */
const openCommits = new Set();

/**
 * @param {Run} run
 * @param {number} step
 */
function refsAt(run, step) {
  return run.refs.flatMap((group) =>
    factsAt(run, group.tips, step).flatMap(({ name, value, changed }) =>
      [.../** @type {Set<number>} */ (new Set(value))].map((commit) => {
        return { name, commit, changed, isBranch: !group.private };
      }),
    ),
  );
}

/** @param {FileChange} file */
const fileName = ({ path, holds }) => (holds ? `${path} (${holds})` : path);

/** @param {FileChange} file */
const fileChange = (file) => `${file.holds === null ? "−" : "+"}\u00a0${fileName(file)}`;

/**
 * @param {Commit[]} commits
 * @param {number} commit
 */
function contents(commits, commit) {
  const { about, parents, files } = commits[commit];
  const facts = [
    { name: "about", value: about },
    { name: "parents", value: parents.map((parent) => commits[parent].name).join(", ") },
    { name: "changes", value: files.map(fileChange).join("\n") || "no file" },
    { name: "with its ancestors", value: treeOf(commits, commit).map(fileName).join("\n") },
  ];
  return table(facts.filter(({ value }) => value !== ""));
}

/**
 * @param {Commit[]} commits
 * @param {number} commit
 * @param {HTMLElement[]} tags
 * @param {() => void} resized
 */
function commitLine(commits, commit, tags, resized) {
  const { name, about, files } = commits[commit];
  const brief = [...(about ? [about] : []), ...files.slice(0, FILES_SHOWN).map(fileChange)];
  if (files.length > FILES_SHOWN) brief.push(`and ${files.length - FILES_SHOWN} more`);
  const words = element("span", "files", brief.join(", "));
  const summary = element("summary", "", element("code", "", name), ...tags, " ", words);
  const details = element("details", "", summary);
  const fill = () => {
    const isOpen = openCommits.has(commits[commit]);
    details.toggleAttribute("open", isOpen);
    if (isOpen && details.children.length === 1) details.append(contents(commits, commit));
  };
  summary.addEventListener("click", (event) => {
    // The browser would open it only after this, and the edges need its new height.
    event.preventDefault();
    if (!openCommits.delete(commits[commit])) openCommits.add(commits[commit]);
    fill();
    resized();
  });
  fill();
  return element("li", "", details);
}

/**
 * @param {Run} run
 * @param {number} step
 */
export function drawGraph(run, step) {
  const { commits } = run;
  const refs = refsAt(run, step);
  /** @param {ReturnType<typeof refsAt>} some */
  const branchTips = (some) => some.filter(({ isBranch }) => isBranch).map(({ commit }) => commit);
  const kept = reachable(commits, refs.map(({ commit }) => commit));
  const published = reachable(commits, branchTips(refs));
  // What this step took off the branches stays for one step, so that a loss can be seen.
  const earlier = branchTips(refsAt(run, Math.max(step - 1, 0)));
  const order = inLogOrder(commits, reachable(commits, [...kept, ...earlier]));
  const columns = columnsOf(commits, order);
  const rows = new Map(order.map((commit, row) => [commit, row]));

  /** @type {HTMLElement[][]} */
  const tags = order.map(() => []);
  /** @type {(commit: number, classes: string, text: string) => void} */
  const label = (commit, classes, text) => void tags[rows.get(commit) ?? -1]?.push(tag(classes, text));
  for (const { name, commit, changed, isBranch } of refs) {
    label(commit, `${isBranch ? "branch" : "private"} ${changed ? "changed" : ""}`, name);
  }
  const newest = new Map(checksAt(run, step).map(({ commit, outcome }) => [commit, outcome]));
  newest.forEach((outcome, commit) => label(commit, outcome, outcome));
  for (const commit of order) if (!kept.has(commit)) label(commit, "note", "left behind");

  const width = (columns.reduce((a, b) => Math.max(a, b), 0) + 1.5) * COLUMN;
  const picture = shape("svg", { width, "aria-hidden": "true" });
  const list = element("ol", "");
  list.style.paddingLeft = `${width}px`;
  const lines = order.map((commit, row) => commitLine(commits, commit, tags[row], drawEdges));
  lines.forEach((line) => list.append(line));

  function drawEdges() {
    const centres = lines.map((line, row) => [(columns[row] + 0.5) * COLUMN, line.offsetTop + LINE / 2]);
    const [edges, dots] = [shape("g", {}), shape("g", {})];
    order.forEach((commit, row) => {
      const [x, y] = centres[row];
      const dropped = kept.has(commit) ? "" : "dropped";
      for (const parent of commits[commit].parents) {
        const [toX, toY] = centres[rows.get(parent) ?? row];
        const bend = `C${x} ${y + LINE * 0.7} ${toX} ${y + LINE * 0.3} ${toX} ${y + LINE}`;
        edges.append(shape("path", { d: `M${x} ${y}${bend}V${toY}`, class: dropped }));
      }
      const look = [dropped, published.has(commit) ? "" : "private", commits[commit].red ? "red" : ""];
      dots.append(shape("circle", { cx: x, cy: y, r: 4, class: look.join(" ") }));
    });
    picture.setAttribute("height", String(list.offsetHeight));
    picture.replaceChildren(edges, dots);
  }

  byId("graph").replaceChildren(picture, list);
  drawEdges();
  const moved = lines.find((line) => line.querySelector(".branch.changed") !== null);
  if (moved !== undefined) reveal(byId("graph"), moved);
}
