// The checks and the cards, after a step.

import { checksAt, factsAt, numberOf } from "./data.js";
import { byId, element, table, tag } from "./dom.js";

/** @import { Run } from "./data.js" */

/**
 * Newest first. Each leads to the step that gave it its outcome.
 * @param {Run} run
 * @param {number} step
 * @param {(step: number) => void} go
 */
export function drawChecks(run, step, go) {
  const checks = checksAt(run, step);
  const list = byId("checks");
  /** @type {Map<string, number>} */
  const tally = new Map();
  list.replaceChildren();
  for (const { commit, name, outcome, since, changed } of checks) {
    tally.set(outcome, (tally.get(outcome) ?? 0) + 1);
    const cells = [tag(outcome, outcome), element("code", "", run.commits[commit].name), element("small", "", name)];
    const button = element("button", changed ? "changed" : "", ...cells);
    button.title = `To step ${numberOf(run, since)}`;
    button.addEventListener("click", () => {
      go(since);
      // The list has been drawn afresh, and this check is what the step changed.
      /** @type {HTMLElement | null} */ (list.querySelector(".changed"))?.focus({ preventScroll: true });
    });
    list.prepend(element("li", "", button));
  }
  byId("checking").hidden = run.checks.length === 0;
  byId("tally").textContent = [...tally].map(([outcome, count]) => `${count} ${outcome}`).join(", ") || "none yet";
}

/**
 * The newest go first, and those that are over go last, closed.
 * @param {Run} run
 * @param {number} step
 */
export function drawCards(run, step) {
  const cards = factsAt(run, run.cards, step).map(({ name, value: [about, hasEnded], place }) => {
    const facts = factsAt(run, run.facts[place], step);
    const isClosed = hasEnded && !facts.some(({ changed }) => changed);
    const heading = element("h2", "", name, " ", element("span", "", about));
    const details = element("details", "", element("summary", "", heading), table(facts));
    details.toggleAttribute("open", !isClosed);
    const [, [[appeared]]] = run.cards[place];
    return { isClosed, appeared, section: element("section", "card", details) };
  });
  cards.sort((a, b) => Number(a.isClosed) - Number(b.isClosed) || b.appeared - a.appeared);
  byId("cards").replaceChildren();
  for (const { section } of cards) byId("cards").append(section);
}
