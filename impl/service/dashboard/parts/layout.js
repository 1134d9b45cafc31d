// Headings, sections and lists.

import { element, having, keyed } from "../shell/dom.js";
import { mayChange } from "../shell/session.js";

/** @import {Child} from "../types.js" */
/** @import {Action, Subject} from "../shell/changes.js" */

/**
 * A page's heading, which takes the focus when the page opens.
 * @param {...Child} children
 */
export const heading = (...children) => having(element("h2", "", ...children), { tabindex: -1 });

/**
 * @param {string} id
 * @param {Child[]} top its title, and what goes beside that
 * @param {...Child} children
 */
export function section(id, [title, ...beside], ...children) {
  const bar = element("div", "bar", element("h3", "", title), ...beside);
  return having(element("section", "", bar, ...children), { id });
}

/**
 * @param {Child[]} items
 * @param {string} ifNone
 */
export const rows = (items, ifNone = "") =>
  element(
    "ul",
    "rows card",
    ...items,
    !items.some(Boolean) && keyed("none", element("li", "note", ifNone)),
  );

/** @param {(false | [string, ...Child[]])[]} pairs each a term and what it is */
export function facts(pairs) {
  const fact = (/** @type {[string, ...Child[]]} */ [term, ...value]) =>
    keyed(term, element("div", "", element("dt", "", term), element("dd", "", ...value)));
  return element("dl", "facts", ...pairs.map((pair) => pair && fact(pair)));
}

/**
 * A button that changes something, for someone who may.
 * @param {string} text
 * @param {Action} action
 * @param {Subject} subject
 */
export function control(text, action, subject = {}) {
  if (!mayChange()) return null;
  const name = action !== "queue" && (subject.branch ?? (subject.job && `job ${subject.job}`));
  return having(element("button", "", text), {
    "data-action": action,
    "data-subject": JSON.stringify(subject),
    ...(name && { "aria-label": `${text}: ${name}` }),
  });
}

/** @param {...Child} buttons */
export const controls = (...buttons) =>
  buttons.some(Boolean) && element("span", "controls", ...buttons);
