// The first page: every queue that is at work, and what has come of the others.

import { entryRow, entryState, unreadyRow } from "../parts/entry.js";
import { chainPicture } from "../parts/chain.js";
import { jobRow, memberList, stateMachine } from "../parts/job.js";
import { heading, rows, section } from "../parts/layout.js";
import { loadTrends, plots } from "../parts/plots.js";
import { outlook, queueControls } from "../parts/queue.js";
import { branch, counted, link, tone } from "../parts/words.js";
import { to } from "../shell/address.js";
import { get } from "../shell/api.js";
import { element, having, keyed } from "../shell/dom.js";
import { mayChange } from "../shell/session.js";

/** @import {FullJob, Overview, Page, Queue} from "../types.js" */

const IN_LINE_SHOWN = 10;
const FINISHED_SHOWN = 12;
const JOBS_SHOWN = 6;

/** @param {Overview} overview */
function tiles({ counts, queue }) {
  /** @type {Record<string, number>} */
  const shown = { queued: counts.queued, testing: counts.testing };
  for (const state of ["blocked", "merging"]) {
    const count = queue.filter((entry) => entryState(entry) === state).length;
    if (count > 0)
      Object.assign(shown, { [state]: count, testing: Math.max(0, (shown.testing ?? 0) - count) });
  }
  const { merged, ejected, removed } = counts;
  const tile = (/** @type {[string, number]} */ [state, count]) => {
    const address = to.changes({ state: state in counts ? state : "testing" });
    const text = [element("span", "", state), element("strong", "", count.toLocaleString("en"))];
    return keyed(
      state,
      element("li", `card ${count > 0 ? tone(state) : "idle"}`, link(address, ...text)),
    );
  };
  return having(
    element("ul", "", ...Object.entries({ ...shown, merged, ejected, removed }).map(tile)),
    { id: "counts" },
  );
}

/** @param {Queue} queue */
function queueSection(queue) {
  const { base, counts, testing, waiting } = queue;
  const shown = [...testing, ...waiting].slice(0, IN_LINE_SHOWN);
  const more = counts.testing + counts.queued - shown.length;
  const rest =
    more > 0 &&
    keyed("more", element("li", "", link(to.queue(base), counted(more, "more change"))));
  const title = element("h3", "", link(to.queue(base), "The queue for ", branch(base)));
  return keyed(
    base,
    element(
      "section",
      "queue",
      element("div", "bar", title, outlook(queue)),
      chainPicture(queue),
      rows([...shown.map((entry) => entryRow(entry)), rest], "Nothing is waiting."),
    ),
  );
}

/** @param {FullJob} job */
function activeJob(job) {
  const row = jobRow(job);
  row.append(stateMachine(job), memberList(job));
  return row;
}

/**
 * Entries and stack merges, by when they finished.
 * @param {Overview} overview
 */
function finished({ history, ended_merges, bases }) {
  const latest = [...history, ...ended_merges].sort(
    (one, other) => other.changed_at - one.changed_at,
  );
  const row = (/** @type {typeof latest[number]} */ item) =>
    "kind" in item ? jobRow(item) : entryRow(item, bases.length > 1 && item.state !== "merged");
  return rows(latest.slice(0, FINISHED_SHOWN).map(row), "No change has left the queue yet.");
}

/** @param {boolean} hosted */
function firstSteps(hosted) {
  const how = hosted
    ? ["Give a pull request the queue's label"]
    : ["Run ", element("code", "", "stackwright queue add BRANCH")];
  const here = `, or ${mayChange() ? "" : "sign in and "}press “Queue a change”.`;
  return element("p", "card note empty", "Nothing has been queued yet. ", ...how, here);
}

/** @param {Overview} overview */
function work({ queues, bases, hosted, unready, active_jobs, ended_jobs }) {
  const stacks = active_jobs.filter((job) => job.kind !== "batch");
  const idle = bases.filter((base) => !queues.some((queue) => queue.base === base));
  const links = idle.flatMap((base, index) => [
    index > 0 && ", ",
    link(to.queue(base), branch(base)),
  ]);
  const ended = rows(ended_jobs.slice(0, JOBS_SHOWN).map(jobRow), "No job has ended yet.");
  return [
    ...queues.map(queueSection),
    bases.length === 0 && firstSteps(hosted),
    idle.length > 0 && element("p", "note empty", "Nothing is queued for ", ...links, "."),
    unready.length > 0 &&
      section("unready", ["Pull requests that ask for a place"], rows(unready.map(unreadyRow))),
    stacks.length > 0 &&
      section("active", ["Restacks and stack merges"], rows(stacks.map(activeJob))),
    section("ended", ["Finished jobs", link(to.jobs({}), "All jobs")], ended),
  ];
}

/**
 * @param {Record<string, string>} query
 * @returns {Promise<Page>}
 */
export async function homePage({ span }) {
  /** @type {Overview} */
  const overview = await get("overview");
  const trends = await loadTrends(span, overview.counts);
  const draw = () => {
    const toAll = link(to.changes({}), "All changes");
    const history = section(
      "history",
      ["What landed, and what did not", toAll],
      finished(overview),
    );
    const [left, right] = [
      element("div", "", ...work(overview)),
      element("div", "", plots(trends, span), history),
    ];
    const top = element("div", "bar", heading("Queues"), queueControls(overview));
    return [top, tiles(overview), element("div", "columns", left, right)];
  };
  return { title: "Queues", draw };
}
