// What the page says before any step: a verdict, or why two runs differ.

import { page } from "./data.js";
import { byId, element, paragraphs } from "./dom.js";

/** @import { Run } from "./data.js" */

/** @param {Run} run The one that the reader has chosen. */
export function drawHeader(run) {
  const { parting } = page;
  const { tone, title, wording } =
    parting === null
      ? run.verdict
      : { tone: "parted", title: `The two designs part at step ${parting.step}`, wording: parting.causes.join("\n") };
  document.title = `${title} · Stackwright replay`;
  byId("verdict").className = tone;
  byId("title").textContent = title;
  byId("wording").textContent = wording;
  byId("notes").replaceChildren(...paragraphs(parting === null ? run.notes : []));
}

/**
 * The verdict of a run that is shown beside another.
 * @param {Run} run
 */
export function runHeader({ label, verdict, notes }) {
  const heading = element("h2", "", label, " ", element("span", "", verdict.title));
  const more = element("details", "", element("summary", "", verdict.wording), ...paragraphs(notes));
  return element("header", verdict.tone, heading, more);
}

/** @param {(run: number) => void} choose */
export function drawChoice(choose) {
  const choice = /** @type {HTMLSelectElement} */ (byId("choice"));
  choice.hidden = page.parting !== null || page.runs.length === 1;
  page.runs.forEach(({ label, verdict }, place) => {
    choice.append(element("option", "", `${place + 1} of ${page.runs.length}: ${label || verdict.title}`));
  });
  choice.addEventListener("change", () => choose(choice.selectedIndex));
  return choice;
}
