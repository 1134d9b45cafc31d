// A job in a list, and how far it has come.

import { to } from "../shell/address.js";
import { element, keyed } from "../shell/dom.js";
import { control, controls } from "./layout.js";
import { ago } from "./time.js";
import { badge, branch, explanation, link, some, tag, tone, words } from "./words.js";

/** @import {Check, FullJob, Job} from "../types.js" */

/** The states that a job of each kind may pass through, in order. */
const STATES = {
  batch: ["staging", "testing", "bisecting", "merging", "merged"],
  restack: ["validating", "rewriting", "publishing", "waiting_for_checks", "completed"],
  merge: ["preparing", "landing", "recording", "completed"],
};

/** The states that speak of a check. */
const CHECKING = ["testing", "bisecting"];

export const KINDS = { batch: "Batch", restack: "Restack", merge: "Stack merge" };

const COMMANDS = { restack: "Restack", sync: "Sync", move: "Move", undo: "Undo" };

/** @param {Job} job */
export const jobName = ({ command, kind, id }) =>
  `${command ? COMMANDS[command] : KINDS[kind]} ${id}`;

/**
 * Where a job puts its branches.
 * @param {Job} job
 */
export const destination = ({ onto, undoes }) => [
  ...(onto === null ? [] : [" onto ", branch(onto)]),
  ...(undoes === null ? [] : [", back to before ", link(to.job(undoes), `job ${undoes}`)]),
];

/**
 * What lands unchecked passes through the same states, but nothing tests it there.
 * @param {Job} job
 */
const stage = ({ state, unchecked }) => (unchecked && CHECKING.includes(state) ? "merging" : state);

/** @param {Job & {checks?: Check[]}} job */
export function jobState(job) {
  if (job.ended) return job.state;
  if (job.cancelled) return "cancelling";
  if (job.phase === "deferred") return "deferred";
  const last = job.checks?.at(-1);
  const hasPassed = last?.result === "passed" && last.branches.length > 0;
  if (hasPassed && CHECKING.includes(job.state)) return "passed";
  if (job.kind === "merge" && last?.result === "running") return "testing";
  return job.phase === "confirming" ? job.phase : stage(job);
}

/** @param {Job} job */
export function jobReason(job) {
  const opening = job.stopped_at === null ? [] : ["stopped at ", branch(job.stopped_at), ": "];
  return explanation(job, job.id, [job.base, ...job.branches], ...opening);
}

/** @param {Job} job */
export const cancel = ({ id, kind, ended, cancelled }) =>
  !ended && !cancelled && control("Cancel", "cancel", { job: id, kind });

/**
 * What has become of one of a job's branches, in a word.
 * @param {FullJob} job
 * @param {string} name
 */
function standing(job, name) {
  if (job.landed_branches.includes(name)) return "landed";
  if (name === job.culprit) return "culprit";
  if (name === job.stopped_at) return "stopped";
  const last = job.checks.at(-1);
  if (job.ended || job.unchecked || job.state === "blocked" || !last) return "";
  const failures = job.checks.filter(({ result }) => result === "failed" || result === "timed_out");
  const isInLast = last.branches.includes(name);
  if (isInLast && last.result === "passed") return "passed";
  // On a base that fails by itself, a failure speaks against nobody.
  const isBaseRed = failures.some(({ branches }) => branches.length === 0);
  if (!isBaseRed && failures.at(-1)?.branches.includes(name)) return "suspect";
  return isInLast && last.result === "running" ? "testing" : "waits";
}

/**
 * A job's branches, each with its standing and a link to its change.
 * @param {FullJob} job
 */
export const members = (job) =>
  job.branches.map((name, index) => {
    const [word, entry] = [standing(job, name), job.entries[index]];
    const label = entry ? link(to.change(entry), branch(name)) : branch(name);
    return keyed(
      name,
      element("li", `member ${tone(word)}`, label, word !== "" && element("small", "", word)),
    );
  });

/**
 * A restack may hold several stacks and the trunk, so its branches are not drawn as a chain.
 * @param {FullJob} job
 */
export const memberList = (job) =>
  element("ol", job.kind === "restack" ? "parts apart" : "parts", ...members(job));

/** @param {FullJob} job */
export function stateMachine(job) {
  const usual = STATES[job.kind].filter((state) => !(job.unchecked && CHECKING.includes(state)));
  const current = stage(job);
  const states = usual.includes(current) ? usual : [...usual.slice(0, -1), current];
  const visited = new Set(job.timeline.map((step) => step.state));
  const steps = states.map((state) => {
    const step = element("li", visited.has(state) ? "visited" : "", words(state));
    if (state === current)
      Object.assign(step, { className: `current ${tone(state)}`, ariaCurrent: "step" });
    return step;
  });
  return element("ol", "machine", ...steps);
}

/** @param {Job & {checks?: Check[]}} job */
export function jobRow(job) {
  const isMerge = job.kind === "merge" && job.landed_branches.length > 0;
  const what = isMerge
    ? [" landed ", ...some(job.landed_branches), " on ", branch(job.base)]
    : [" of ", ...some(job.branches), ...destination(job)];
  const by = job.requester !== "" && `, for ${job.requester}`;
  const text = element("span", "subject", ...what, by);
  const name = [link(to.job(job.id), jobName(job)), text, " ", job.unchecked && tag("unchecked")];
  const when = ago(job.ended ? job.changed_at : job.admitted_at);
  const cells = [
    badge(jobState(job)),
    element("span", "title", ...name),
    when,
    controls(cancel(job)),
  ];
  return keyed(
    `job ${job.id}`,
    element("li", "", element("div", "line", ...cells), jobReason(job)),
  );
}
