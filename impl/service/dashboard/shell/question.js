// Asks before a change, and says what came of it.

import { causeOf, isRefusal, Refusal } from "./api.js";
import { element, having, inline, region } from "./dom.js";
import { askForToken } from "./session.js";

/**
 * @typedef {object} Change
 * @property {(answers: Record<string, string>) => Promise<string>} make says what it has done
 * @property {Question} [question]
 *
 * @typedef {{title: string, text: string, verb: string, fields?: HTMLElement[]}} Question
 */

const SAID_FOR_MS = 8000;

const dialog = /** @type {HTMLDialogElement} */ (region("question"));
let fading = 0;

// The button that opened it may be gone by now.
dialog.addEventListener("close", () => {
  const focused = document.activeElement;
  if (focused === document.body || dialog.contains(focused))
    region("page").querySelector("h2")?.focus();
});

/**
 * @param {string} tone
 * @param {string} text
 */
function say(tone, text) {
  clearTimeout(fading);
  Object.assign(region("said"), { className: tone, textContent: inline(text) });
  if (text !== "") fading = setTimeout(() => say("", ""), SAID_FOR_MS);
}

/** @param {unknown} error */
function failure(error) {
  if (isRefusal(error, 401)) askForToken(false);
  return error instanceof Refusal && error.status < 500
    ? `Refused: ${error.message}.`
    : `That may not have been done: ${causeOf(error)}. It is safe to try again.`;
}

/**
 * @param {string} label
 * @param {Record<string, string | number>} attributes
 */
export const field = (label, attributes) =>
  element("label", "", label, having(element("input", ""), { autocomplete: "off", ...attributes }));

/**
 * A refusal leaves the dialog open, with what was typed.
 * @param {Question} question
 * @param {Change["make"]} make
 * @param {() => void} done
 */
function ask({ title, text, verb, fields = [] }, make, done) {
  const [yes, no] = [element("button", "primary", verb), element("button", "", "Go back")];
  const error = having(element("p", "bad error"), { role: "alert" });
  const heading = having(element("h2", "", title), { id: "question-title" });
  const buttons = element("div", "line", yes, having(no, { type: "button" }));
  const form = element("form", "", heading, element("p", "note", text), ...fields, error, buttons);
  no.addEventListener("click", () => dialog.close());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    const answers = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
    try {
      say("good", await make(Object.fromEntries(answers)));
      if (form.isConnected) dialog.close();
    } catch (cause) {
      if (form.isConnected && dialog.open) error.textContent = inline(failure(cause));
      else say("bad", failure(cause));
    }
    form.ariaBusy = null;
    done();
  });
  dialog.replaceChildren(form);
  dialog.showModal();
  form.querySelector("input")?.select();
}

/**
 * @param {Change} change
 * @param {() => void} done is called once the service has answered
 */
export async function carryOut({ question, make }, done) {
  if (question) return ask(question, make, done);
  try {
    say("good", await make({}));
  } catch (error) {
    say("bad", failure(error));
  }
  done();
}
