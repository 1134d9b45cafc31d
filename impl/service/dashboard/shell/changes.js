// What each control does.

import { post } from "./api.js";
import { carryOut, field } from "./question.js";

/** @import {Entry} from "../types.js" */
/** @import {Change} from "./question.js" */

/**
 * @typedef {object} Subject What a control acts on.
 * @property {string} [branch]
 * @property {string} [base]
 * @property {number} [priority]
 * @property {number} [job]
 * @property {string} [kind]
 * @property {boolean} [hosted]
 */

const PRIORITY = { name: "priority", type: "number", min: -(2 ** 31), max: 2 ** 31 - 1 };

/** @type {Record<string, string>} */
const CANCELLING = {
  batch: "Its check is stopped. Its changes keep their places, unless they are landing already.",
  merge: "The layers that have landed stay landed.",
  restack: "No branch is moved, unless it has begun to publish.",
};

/** @satisfies {Record<string, (subject: Subject) => Change>} */
const CHANGES = {
  queue: ({ branch = "", base = "", hosted }) => ({
    question: {
      title: "Queue changes",
      text: hosted
        ? "Each branch's pull request gets the queue's label, and a place once it meets the forge's rules."
        : "Each branch is queued at its present head.",
      verb: "Queue",
      fields: [
        field("Branches, with spaces between", { name: "branches", value: branch, required: "" }),
        ...(hosted
          ? []
          : [
              field("Base", { name: "base", value: base, placeholder: "the trunk" }),
              field("Priority", { ...PRIORITY, placeholder: 0 }),
            ]),
      ],
    },
    async make({ branches = "", base, priority }) {
      const names = branches.split(/[ \t]+/).filter((name) => name !== "");
      const options = {
        base: base || undefined,
        priority: priority ? Number(priority) : undefined,
      };
      await post("queue/add", { branches: names, ...options });
      const what = names.length > 3 ? `${names.length} branches` : names.join(", ");
      return hosted ? `Asked the forge to queue ${what}.` : `Queued ${what}.`;
    },
  }),
  withdraw: ({ branch }) => ({
    question: {
      title: `Withdraw ${branch}?`,
      text: "It loses its place, and the changes that are built on it leave too.",
      verb: "Withdraw",
    },
    async make() {
      /** @type {Entry[]} */
      const [entry] = await post("queue/remove", { branches: [branch] });
      if (entry?.state === "merged") return `${branch} had landed before it could be withdrawn.`;
      return entry?.state === "testing" ? `${branch} is leaving its batch.` : `Withdrew ${branch}.`;
    },
  }),
  prioritise: ({ branch, priority = 0 }) => ({
    question: {
      title: `The priority of ${branch}`,
      text: `It has ${priority}. A higher one takes the next free slot first, and passes nothing that is in a batch.`,
      verb: "Set priority",
      fields: [field("Priority", { ...PRIORITY, value: priority + 1, required: "" })],
    },
    async make(answers) {
      await post("queue/priority", { branches: [branch], priority: Number(answers.priority) });
      return `${branch} has priority ${answers.priority}.`;
    },
  }),
  cancel: ({ job, kind = "" }) => ({
    question: { title: `Cancel job ${job}?`, text: CANCELLING[kind] ?? "", verb: "Cancel the job" },
    make: () => post(`jobs/${job}/cancel`).then(() => `Asked job ${job} to stop.`),
  }),
  pause: () => ({
    make: () => post("queue/pause").then(() => "Paused the landings of every base."),
  }),
  resume: () => ({ make: () => post("queue/unpause").then(() => "Landings go on.") }),
  retry: () => ({
    async make() {
      const { retried } = await post("queue/retry");
      return retried.length > 0 ? "Trying again." : "Nothing is blocked now.";
    },
  }),
};

/** @typedef {keyof typeof CHANGES} Action */

/** @param {() => void} done is called after each change */
export function attendToControls(done) {
  document.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLButtonElement && target.dataset.action)) return;
    const { action, subject = "{}" } = target.dataset;
    carryOut(CHANGES[/** @type {Action} */ (action)](JSON.parse(subject)), done);
  });
}
