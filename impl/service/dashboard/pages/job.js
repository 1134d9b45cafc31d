// One job: its branches, its checks and each step that it took.

import { checkRows } from "../parts/checks.js";
import {
  cancel,
  destination,
  jobName,
  jobReason,
  jobState,
  memberList,
  stateMachine,
} from "../parts/job.js";
import { controls, facts, heading, rows, section } from "../parts/layout.js";
import { ago, at, duration, now } from "../parts/time.js";
import { badge, branch, commit, link, tag, words } from "../parts/words.js";
import { to } from "../shell/address.js";
import { get } from "../shell/api.js";
import { element } from "../shell/dom.js";

/** @import {Child, Dropped, FullJob, Move, Page} from "../types.js" */

/** @type {Record<string, string>} */
const WHY_DROPPED = {
  landed: "it has landed",
  reverted: "it has landed, and was reverted since",
  replaced: "a lower layer has replaced or dropped it",
  trunk: "it was the trunk's own",
  empty: "it became empty",
  merge: "it was a merge",
};

/** @param {...Child} cells */
const row = (...cells) => element("li", "", element("div", "line", ...cells));

/** @param {Dropped} dropped */
function droppedRow({ branch: layer, commit: hash, subject, reason }) {
  const why = element(
    "span",
    "subject",
    " from ",
    branch(layer),
    `: ${WHY_DROPPED[reason] ?? reason}`,
  );
  return row(commit(hash), element("span", "title", element("bdi", "", subject), why));
}

/**
 * @param {Move} move
 * @returns {Child[]}
 */
function whatMoved({ old, new: tip }) {
  if (old === null) return tip === null ? ["has landed"] : ["was created at ", commit(tip)];
  if (tip === null) return ["was deleted, at ", commit(old)];
  if (old === tip) return ["stayed at ", commit(old)];
  return ["moved from ", commit(old), " to ", commit(tip)];
}

/** @param {Move} move */
function moveRow(move) {
  const where = move.remote === null ? " " : ` on ${move.remote} `;
  return row(element("span", "title", branch(move.branch), where, ...whatMoved(move)));
}

/** @param {FullJob} job */
function steps({ timeline, unchecked }) {
  const name = (/** @type {string} */ phase) =>
    unchecked && /^(testing|checking)$/.test(phase) ? "built" : phase;
  return timeline.map((step) =>
    row(element("span", "title", words(name(step.phase))), at(step.at)),
  );
}

/** @param {FullJob} job */
function draw(job) {
  const { base, behind, through, remote, moves, dropped } = job;
  const title = heading(jobName(job), ...destination(job), " ", job.unchecked && tag("unchecked"));
  const checks = checkRows(job);
  return [
    element("div", "bar", badge(jobState(job)), title, controls(cancel(job))),
    jobReason(job),
    facts([
      job.kind === "batch" && ["Queue", link(to.queue(base), branch(base)), `, slot ${job.slot}`],
      behind !== null && [
        job.without_ahead ? "Leaves out" : "Built on",
        link(to.job(behind), `batch ${behind}`),
      ],
      through !== null && ["Through", branch(through)],
      remote !== null && !moves && ["Remote", remote],
      job.requester !== "" && ["For", job.requester],
      ["Began", ago(job.admitted_at)],
      [
        job.ended ? "Took" : "So far",
        duration((job.ended ? job.changed_at : now()) - job.admitted_at),
      ],
    ]),
    element("div", "card workings", stateMachine(job), memberList(job)),
    checks.length > 0 && section("checks", ["Checks"], rows(checks)),
    moves && section("moves", ["Branches"], rows(moves.map(moveRow))),
    dropped &&
      section("dropped", ["Dropped commits"], rows(dropped.map(droppedRow), "It dropped none.")),
    section("steps", ["Steps"], rows(steps(job))),
  ];
}

/**
 * @param {unknown} _query
 * @param {number} id
 * @returns {Promise<Page>}
 */
export async function jobPage(_query, id) {
  /** @type {FullJob} */
  const job = await get(`jobs/${id}`);
  return { title: jobName(job), draw: () => draw(job), freshFor: job.ended ? Infinity : 0 };
}
