// One change's whole story.

import { checkRows } from "../parts/checks.js";
import {
  entryControls,
  entryReason,
  entryRow,
  entryState,
  entryTags,
  isActive,
  subject,
} from "../parts/entry.js";
import { jobName, jobReason, jobState } from "../parts/job.js";
import { control, controls, facts, heading, rows, section } from "../parts/layout.js";
import { at, duration, now, soon } from "../parts/time.js";
import { badge, branch, commit, link, some } from "../parts/words.js";
import { to } from "../shell/address.js";
import { get } from "../shell/api.js";
import { element, keyed } from "../shell/dom.js";

/** @import {Child, FullJob, Page, Status, Story} from "../types.js" */

/** @type {Record<string, string>} */
const ENDINGS = { merged: "It landed", ejected: "It was ejected", removed: "It was removed" };

/**
 * @param {string} key
 * @param {string} state
 * @param {Child[]} text
 * @param {number} time
 * @param {...Child} details
 */
function step(key, state, text, time, ...details) {
  const line = element("div", "line", badge(state), element("span", "title", ...text), at(time));
  return keyed(key, element("li", "", line, ...details));
}

/**
 * What a batch came to, unless that is the change's own ending, which has a step to itself.
 * @param {FullJob} batch
 * @param {string} own
 */
function whyItWentOn(batch, own) {
  const landed = batch.landed_branches;
  if (landed.includes(own) || batch.culprit === own) return null;
  if (landed.length === 0) return jobReason(batch);
  return element("p", "why", "it landed ", ...some(landed), ", and not this change");
}

/**
 * @param {FullJob} batch
 * @param {Story} story
 */
function batchStep(batch, { branch: own }) {
  const others = batch.branches.filter((name) => name !== own);
  const behind =
    batch.behind === null
      ? []
      : [
          batch.without_ahead ? ", leaving out " : ", built on ",
          link(to.job(batch.behind), `batch ${batch.behind}`),
        ];
  const company = others.length > 0 ? [" with ", ...some(others)] : [" by itself"];
  const checks = checkRows(batch, own);
  return step(
    `batch ${batch.id}`,
    jobState(batch),
    [link(to.job(batch.id), jobName(batch)), " took it", ...company, ...behind],
    batch.admitted_at,
    checks.length > 0 && element("ul", "earlier", ...checks),
    whyItWentOn(batch, own),
  );
}

/** @param {Story} story */
function steps(story) {
  const { state, queued_at, changed_at } = story;
  const ending = `${ENDINGS[state]} after ${duration(changed_at - queued_at)}`;
  return rows([
    step(
      "queued",
      "queued",
      ["It was queued for ", branch(story.base), " at ", commit(story.head)],
      queued_at,
    ),
    ...story.batches.map((batch) => batchStep(batch, story)),
    !isActive(story) && step("end", state, [ending], changed_at, entryReason(story)),
  ]);
}

/**
 * @param {Story} story
 * @param {Status} status
 */
function summary(story, { hosted }) {
  const { id, base, place, expected_at, state } = story;
  const isLatest = story.others.every((other) => other.id < id);
  const mayReturn = isLatest && (state === "ejected" || state === "removed");
  const again =
    mayReturn && control("Queue again", "queue", { branch: story.branch, base, hosted });
  const title = heading(branch(story.branch), ...subject(story), ...entryTags(story));
  return [
    element(
      "div",
      "bar",
      badge(entryState(story)),
      title,
      controls(...entryControls(story), again),
    ),
    entryReason(story),
    facts([
      ["Queue", link(to.queue(base), branch(base))],
      typeof place === "number" && ["Place", `${place} of those that wait`],
      typeof expected_at === "number" && ["If all pass, it lands", soon(expected_at)],
      [
        "Time in the queue",
        duration((isActive(story) ? now() : story.changed_at) - story.queued_at),
      ],
      ["Priority", String(story.priority)],
      ["Head", commit(story.head)],
    ]),
  ];
}

/**
 * @param {unknown} _query
 * @param {number} id
 * @returns {Promise<Page>}
 */
export async function changePage(_query, id) {
  /** @type {Story} */
  const story = await get(`entries/${id}`);
  const { parents, others } = story;
  const draw = (/** @type {Status} */ status) => [
    ...summary(story, status),
    section("story", ["What has happened"], steps(story)),
    parents.length > 0 &&
      section("parents", ["It is built on"], rows(parents.map((it) => entryRow(it)))),
    others.length > 0 &&
      section(
        "others",
        ["Other times that this branch was queued"],
        rows(others.map((it) => entryRow(it))),
      ),
  ];
  return { title: story.branch, draw };
}
