// The checks that a job has run.

import { to } from "../shell/address.js";
import { element, keyed } from "../shell/dom.js";
import { duration, now } from "./time.js";
import { badge, branch, commit, link, some, tag, tone } from "./words.js";

/** @import {Check, Child, FullJob} from "../types.js" */

/**
 * A check that was stopped says nothing against its commit.
 * @param {Check} check
 */
const checkTone = ({ result }) => (result === "stopped" ? "idle" : tone(result));

/** @param {Check} check */
export const checkBadge = (check) => badge(check.result, checkTone(check));

/**
 * What a check was run on.
 * @param {Check} check
 * @param {FullJob} job
 * @returns {Child[]}
 */
export function checked({ branches, commit: hash, attempt }, job) {
  const alone = job.behind === null ? [branch(job.base), " alone"] : ["what it is built on"];
  const what = branches.length === 0 ? alone : some(branches);
  return [...what, " at ", commit(hash), attempt > 1 && `, attempt ${attempt}`];
}

/** @param {Check} check */
export function took({ result, started_at, ended_at }) {
  const end = result === "running" ? now() : ended_at;
  return end !== null && element("span", "when", duration(end - started_at));
}

/**
 * Which of a batch's members a check held, which makes a bisection a picture.
 * @param {Check} check
 * @param {FullJob} job
 */
function cells(check, { kind, branches }) {
  if (kind !== "batch" || branches.length < 2) return null;
  const cell = (/** @type {string} */ name) =>
    element("i", check.branches.includes(name) ? "held" : "");
  return Object.assign(element("span", `cells ${checkTone(check)}`, ...branches.map(cell)), {
    ariaHidden: "true",
  });
}

/**
 * @param {FullJob} job
 * @param {?string} own the branch whose page this is
 */
export function checkRows(job, own = null) {
  const row = (/** @type {Check} */ check) => {
    const isOwn = check.job === job.id;
    const lacksIt = own !== null && isOwn && !check.branches.includes(own);
    const notes = [
      !isOwn && ", checked in ",
      !isOwn && link(to.job(check.job), `batch ${check.job}`),
      lacksIt && ", without this change",
      " ",
      check.flake && tag("flake"),
    ];
    const title = element("span", "title", ...checked(check, job), ...notes);
    const details = link(to.check(check), check.log === null ? "Details" : "Log");
    const line = element(
      "div",
      "line",
      checkBadge(check),
      title,
      isOwn && cells(check, job),
      took(check),
      details,
    );
    return keyed(`check ${check.job} ${check.number}`, element("li", "check", line));
  };
  return (job.inherited ? [job.inherited] : job.checks).map(row);
}
