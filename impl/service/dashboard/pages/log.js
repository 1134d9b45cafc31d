// What a check printed, or on a hosted forge where to read that.

import { checkBadge, checked, took } from "../parts/checks.js";
import { jobName, jobReason } from "../parts/job.js";
import { heading, rows } from "../parts/layout.js";
import { terminal } from "../parts/terminal.js";
import { badge, link, outside, tag } from "../parts/words.js";
import { to } from "../shell/address.js";
import { causeOf, get, getText, isRefusal, Refusal, Silence, sparing } from "../shell/api.js";
import { element } from "../shell/dom.js";

/** @import {Check, Child, FullJob, Page, Report} from "../types.js" */

/** Each reading counts against the forge's rate limit. */
const getReports = sparing(30_000);

/** @param {string} text */
const note = (text) => element("p", "card note empty", text);

/** @param {string} output */
const printed = (output) =>
  output === "" ? note("It has printed nothing so far.") : terminal(output);

/** @param {Report} report */
function reportRow({ name, attempt, status, url }) {
  const title = element(
    "span",
    "title",
    outside(url, name),
    element("span", "subject", `, attempt ${attempt}`),
  );
  return element("li", "", element("div", "line", badge(status), title));
}

/**
 * @param {Check} check
 * @returns {Promise<{draw: () => Child, isWhole: boolean}>}
 */
async function output({ job, number, log, result }) {
  const path = `jobs/${job}/checks/${number}`;
  if (log !== null) {
    const text = await getText(`${path}/log`);
    return { draw: () => printed(text), isWhole: result !== "running" };
  }
  try {
    /** @type {Report[]} */
    const reports = await getReports(`${path}/reports`, result);
    return {
      draw: () => rows(reports.map(reportRow), "No check has reported."),
      isWhole: result !== "running",
    };
  } catch (error) {
    if (isRefusal(error, 401)) throw error;
    const gone = "There is no log. One is kept for 30 days, unless its check was stopped.";
    const local = result === "running" ? "It has printed nothing so far." : gone;
    const cause = error instanceof Silence ? "there is no answer" : causeOf(error);
    const text = isRefusal(error, 404) ? local : `The forge's reports cannot be read: ${cause}.`;
    return { draw: () => note(text), isWhole: isRefusal(error, 404) && result !== "running" };
  }
}

/**
 * @param {unknown} _query
 * @param {number} id
 * @param {number} number
 * @returns {Promise<Page>}
 */
export async function checkPage(_query, id, number) {
  /** @type {FullJob} */
  const job = await get(`jobs/${id}`);
  const check = job.checks[number - 1];
  if (!check) throw new Refusal(404, `job ${id} has no check ${number}`);
  const { draw: body, isWhole } = await output(check);
  const draw = () => [
    element(
      "div",
      "bar",
      checkBadge(check),
      heading(`Check ${number} of `, link(to.job(id), jobName(job))),
      took(check),
    ),
    element("p", "why", ...checked(check, job), " ", check.flake && tag("flake")),
    body(),
  ];
  return {
    title: `Check ${number} of ${jobName(job)}`,
    draw,
    isStill: true,
    freshFor: isWhole ? Infinity : 0,
  };
}

/**
 * The log of the check that a job waits for, or that stopped it.
 * @param {unknown} _query
 * @param {number} id
 * @returns {Promise<Page>}
 */
export async function logPage(_query, id) {
  /** @type {[FullJob, string]} */
  const [job, text] = await Promise.all([get(`jobs/${id}`), getText(`jobs/${id}/log`)]);
  const draw = () => [
    element("div", "bar", heading("The check's output in ", link(to.job(id), jobName(job)))),
    jobReason({ ...job, log: null }),
    printed(text),
  ];
  return {
    title: `The log of ${jobName(job)}`,
    draw,
    isStill: true,
    freshFor: job.ended ? Infinity : 0,
  };
}
