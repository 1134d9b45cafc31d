// Names, states and reasons, as every page shows them.

import { to } from "../shell/address.js";
import { element, having } from "../shell/dom.js";

/** @import {Child} from "../types.js" */

const SHORT_HASH = 10;

/** @type {Record<string, string>} */
const TONES = {
  merged: "good",
  completed: "good",
  passed: "good",
  landed: "good",
  ejected: "bad",
  blocked: "bad",
  failed: "bad",
  timed_out: "bad",
  stopped: "bad",
  culprit: "bad",
  diverged: "bad",
  stale_refs: "bad",
  bisecting: "warn",
  confirming: "warn",
  suspect: "warn",
  unchecked: "warn",
  flaky: "warn",
  flake: "warn",
  removed: "idle",
  superseded: "idle",
  cancelled: "idle",
  queued: "idle",
  leaving: "idle",
  deferred: "idle",
  waits: "idle",
  "": "idle",
};

/** @param {string} state */
export const tone = (state) => TONES[state] ?? "busy";

/** @param {string} state */
export const words = (state) => state.replaceAll("_", " ");

/**
 * @param {string} state
 * @param {string} shade
 */
export const badge = (state, shade = tone(state)) =>
  element("span", `badge ${shade}`, words(state));

/** @param {string} text */
export const tag = (text) => element("span", `tag ${TONES[text] ?? "idle"}`, text);

/** @param {string} name */
export const branch = (name) => element("bdi", "branch", name);

/** @param {string} hash */
export const commit = (hash) =>
  having(element("code", "", hash.slice(0, SHORT_HASH)), { title: hash });

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/**
 * @param {string} href
 * @param {...Child} children
 */
export const link = (href, ...children) => having(element("a", "", ...children), { href });

/**
 * A link to an address that a forge gave, if that is a web page's.
 * @param {?string} url
 * @param {string} text
 */
export const outside = (url, text) =>
  url !== null && /^https?:/.test(url) ? link(url, text) : text;

/**
 * The first few of some branches.
 * @param {string[]} names
 * @returns {Child[]}
 */
export function some(names, most = 3) {
  const shown = names.length > most + 1 ? names.slice(0, most) : names;
  const rest = shown.length < names.length && ` and ${names.length - shown.length} more`;
  return [...shown.flatMap((name, index) => [index > 0 && ", ", branch(name)]), rest];
}

/**
 * A reason names a commit in full as a word of its own, after one of three others. Any other run
 * of digits is part of someone's name for something.
 * @param {string} reason
 * @param {string[]} names the branches that it may speak of
 */
export function shorten(reason, names) {
  const hash = /(?<= (?:as|at|on) )[0-9a-f]{40}(?=$|[,;]? )/g;
  return reason.replace(hash, (word) => (names.includes(word) ? word : word.slice(0, SHORT_HASH)));
}

/**
 * @param {{reason: ?string, log: ?string}} why
 * @param {?number} job the one whose log it is
 * @param {string[]} names as for `shorten`
 * @param {...Child} opening
 */
export function explanation({ reason, log }, job, names, ...opening) {
  if (reason === null) return null;
  const isName = (/** @type {string} */ part) =>
    /^`.+`$/.test(part) && names.includes(part.slice(1, -1));
  const parts = shorten(reason, names).split(/(`[^` ]+`)/);
  const styled = parts.map((part) => (isName(part) ? branch(part.slice(1, -1)) : part));
  const toLog = log !== null && job !== null && link(to.log(job), "Log");
  return element("p", "why", ...opening, ...styled, " ", toLog);
}
