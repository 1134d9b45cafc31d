// A change in a list.

import { to } from "../shell/address.js";
import { element, keyed } from "../shell/dom.js";
import { control, controls } from "./layout.js";
import { ago, soon } from "./time.js";
import { badge, branch, explanation, link, outside, tag } from "./words.js";

/** @import {Entry, Unready} from "../types.js" */

/** @param {Entry} entry */
export const isActive = ({ state }) => state === "queued" || state === "testing";

/**
 * The API says `testing` of every entry in a batch, though no check may be testing it.
 * @param {Entry} entry
 */
export function entryState({ state, unchecked, withdrawn, reason }) {
  if (state !== "testing") return state;
  if (withdrawn) return "leaving";
  if (reason?.startsWith("blocked")) return "blocked";
  return unchecked ? "merging" : state;
}

/** @param {Entry} entry */
export function entryTags(entry) {
  const priority = entry.priority !== 0 && isActive(entry) && `priority ${entry.priority}`;
  const texts = [priority, entry.flaky && "flaky", entry.unchecked && "unchecked"];
  return texts.flatMap((text) => (text ? [" ", tag(text)] : []));
}

/** @param {Pick<Entry, "pull" | "title">} entry */
export const subject = ({ pull, title }) => [
  " ",
  pull && outside(pull.url, `#${pull.number}`),
  " ",
  title !== null && element("bdi", "subject", title),
];

/** @param {Entry} entry */
export const entryReason = (entry) => explanation(entry, entry.batch, [entry.base, entry.branch]);

/** @param {Entry} entry */
export const entryControls = ({ branch, priority, state, withdrawn }) => [
  state === "queued" && control("Priority", "prioritise", { branch, priority }),
  (state === "queued" || state === "testing") &&
    !withdrawn &&
    control("Withdraw", "withdraw", { branch }),
];

/**
 * @param {Entry} entry
 * @param {boolean} namesBase whether the list mixes bases
 */
export function entryRow(entry, namesBase = false) {
  const { id, place, expected_at } = entry;
  const base = namesBase && element("span", "subject", " → ", branch(entry.base));
  const name = [
    link(to.change(id), branch(entry.branch)),
    base,
    ...subject(entry),
    ...entryTags(entry),
  ];
  const when = expected_at
    ? element("span", "when", `lands ${soon(expected_at)}`)
    : ago(isActive(entry) ? entry.queued_at : entry.changed_at);
  const state = place ? badge(`place ${place}`, "idle") : badge(entryState(entry));
  const cells = [state, element("span", "title", ...name), when, controls(...entryControls(entry))];
  return keyed(
    `entry ${id}`,
    element("li", "", element("div", "line", ...cells), entryReason(entry)),
  );
}

/**
 * A pull request that has asked for a place, and has none yet.
 * @param {Unready} pull
 */
export function unreadyRow(pull) {
  const name = element("span", "title", branch(pull.branch), ...subject(pull));
  const withdraw = controls(control("Withdraw", "withdraw", { branch: pull.branch }));
  const line = element("div", "line", badge("not ready", "idle"), name, withdraw);
  return keyed(pull.branch, element("li", "", line, element("p", "why", pull.lacks)));
}
