// A base's slots as a picture: a line for each, with all that the commit under test is made of.

import { to } from "../shell/address.js";
import { element, having, keyed } from "../shell/dom.js";
import { checkRows, took } from "./checks.js";
import { cancel, jobName, jobState, members } from "./job.js";
import { controls } from "./layout.js";
import { now } from "./time.js";
import { badge, branch, counted, link, some } from "./words.js";

/** @import {FullJob, Queue} from "../types.js" */

const AHEAD_SHOWN = 4;
const FREE_SHOWN = 3;
const CHECKS_SHOWN = 5;

/**
 * The batches ahead of one, first to last, and whether it is built on each or has left it out.
 * @param {FullJob} batch
 * @param {FullJob[]} chain
 * @returns {{batch: FullJob, isLeftOut: boolean}[]}
 */
function ahead({ behind, without_ahead }, chain) {
  const batch = chain.find(({ id }) => id === behind);
  return batch ? [...ahead(batch, chain), { batch, isLeftOut: without_ahead }] : [];
}

/**
 * @param {FullJob} batch
 * @param {FullJob[]} chain
 */
function parts(batch, chain) {
  const all = ahead(batch, chain);
  const [hidden, shown] = [all.slice(0, -AHEAD_SHOWN), all.slice(-AHEAD_SHOWN)];
  const count = hidden.reduce((sum, it) => sum + (it.isLeftOut ? 0 : it.batch.branches.length), 0);
  const part = (/** @type {typeof all[number]} */ { batch: { id, branches }, isLeftOut }) => {
    const names = element("span", "", ...some(branches, 1));
    const note = element("small", "", isLeftOut ? "left out" : "ahead");
    return keyed(id, element("li", isLeftOut ? "ahead left-out" : "ahead", names, note));
  };
  const base = element("li", "base", branch(batch.base));
  const earlier =
    count > 0 &&
    keyed("earlier", element("li", "ahead", `${count} more`, element("small", "", "ahead")));
  return element("ol", "parts", base, earlier, ...shown.map(part), ...members(batch));
}

/**
 * @param {FullJob} batch
 * @param {Queue} queue
 */
function slot(batch, { chain, usual_check }) {
  const last = batch.checks.at(-1);
  const running = last?.result === "running" ? last : null;
  const progress =
    running &&
    usual_check !== null &&
    having(element("progress", ""), {
      value: Math.round(now() - running.started_at),
      max: Math.max(1, usual_check),
      "aria-label": "The check's time so far, against its usual time",
    });
  const name = element(
    "span",
    "title",
    link(to.job(batch.id), jobName(batch)),
    element("span", "subject", ` in slot ${batch.slot}`),
  );
  const log = last?.log && link(to.check(last), "Log");
  const top = [
    badge(jobState(batch)),
    name,
    progress,
    running && took(running),
    log,
    controls(cancel(batch)),
  ];
  const checks =
    batch.checks.length > 1 && element("ul", "earlier", ...checkRows(batch).slice(-CHECKS_SHOWN));
  return keyed(
    batch.id,
    element("li", "", element("div", "line", ...top), parts(batch, chain), checks),
  );
}

/** @param {Queue} queue */
export function chainPicture(queue) {
  const taken = queue.chain.map((batch) => batch.slot);
  const numbers = Array.from({ length: queue.slots }, (_, index) => index + 1);
  const free = numbers
    .filter((it) => !taken.includes(it))
    .slice(0, Math.max(0, queue.slots - taken.length));
  const texts =
    free.length > FREE_SHOWN
      ? [`${counted(free.length, "slot")} are free`]
      : free.map((it) => `Slot ${it} is free`);
  const rest = texts.map((text) => keyed(text, element("li", "free", text)));
  return element("ol", "chain card", ...queue.chain.map((batch) => slot(batch, queue)), ...rest);
}
