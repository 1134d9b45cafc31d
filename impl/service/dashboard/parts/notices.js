// What holds the queue up, and what to do about it.

import { to } from "../shell/address.js";
import { element, keyed } from "../shell/dom.js";
import { mayChange } from "../shell/session.js";
import { control } from "./layout.js";
import { duration, now } from "./time.js";
import { branch, link, shorten } from "./words.js";

/** @import {Blocked, Child, Status} from "../types.js" */

/**
 * @param {string} key
 * @param {string} tone
 * @param {Child[]} headline
 * @param {Child[]} advice
 * @param {Child} button
 */
function notice(key, tone, headline, advice = [], button = null) {
  const text = [
    element("strong", "", ...headline),
    advice.length > 0 && element("p", "", ...advice),
  ];
  return keyed(key, element("li", tone, element("div", "", ...text), button));
}

/** @param {string} text */
export const problem = (text) => notice(text, "bad", [text]);

/** @param {string} command the same thing on the command line */
const howTo = (command) =>
  mayChange() ? [] : [" To do so, sign in or run ", element("code", "", command), "."];

/** @param {Blocked} blocked */
function blockedNotice({ job, base, cause, seeking_fix, reason, log }) {
  const links = [
    " ",
    log !== null && link(to.log(job), "Log"),
    log !== null && " · ",
    link(to.job(job), `Batch ${job}`),
  ];
  if (seeking_fix) {
    const advice =
      "The queue blames nobody, and is trying the waiting changes to see if one is the fix.";
    return notice(
      `job ${job}`,
      "warn",
      [branch(base), " fails its own checks."],
      [advice, ...links],
    );
  }
  const why = shorten(reason ?? "", [base])
    .replace(/^blocked: /, "")
    .replace(/\.$/, "");
  const advice =
    cause === "red_base"
      ? [
          "Queue a change that fixes ",
          branch(base),
          ", or push a fix to it. If the machine was at fault, mend it and retry.",
        ]
      : ["Remove the cause, and retry."];
  const headline = ["The queue for ", branch(base), " is blocked", why !== "" && `: ${why}`, "."];
  const whole = [
    ...advice,
    ...howTo("stackwright queue retry"),
    " Every change keeps its place.",
    ...links,
  ];
  return notice(`job ${job}`, "bad", headline, whole, control("Retry", "retry"));
}

/**
 * A sentence that changes as time passes, and that a screen reader need not repeat.
 * @param {string} opening
 * @param {number} since
 */
const lasting = (opening, since) =>
  Object.assign(element("span", "", `${opening} ${duration(now() - since)}. `), {
    ariaLive: "off",
  });

/** @param {Status} status */
function forgeNotice({ forge_silent_since: silent, git_waiting_since: waiting }) {
  if (silent !== null) {
    const advice =
      "Nothing can land, and this page may lag behind the forge. The service keeps trying.";
    const whole = [lasting("It has been silent for", silent), advice];
    return notice("forge", "bad", ["The forge does not answer."], whole);
  }
  if (waiting === null) return null;
  const advice =
    "Only a large fetch or push should take so long. Otherwise see that git reaches the forge " +
    "from the service's machine. A run of git is given up after five minutes, and tried again.";
  const whole = [lasting("It has waited for", waiting), advice];
  return notice("git", "warn", ["git is waiting for the forge."], whole);
}

/** @param {Status} status */
export function notices(status) {
  const resume = [
    "Nothing lands and no batch opens until someone resumes.",
    ...howTo("stackwright queue unpause"),
  ];
  return [
    ...status.blocked.map(blockedNotice),
    forgeNotice(status),
    status.paused &&
      notice("paused", "warn", ["Landings are paused."], resume, control("Resume", "resume")),
    ...status.problems.map(problem),
  ];
}
