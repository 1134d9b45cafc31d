// The stepper: which run and which step are shown, and what moves them.

import { readAddress, writeAddress } from "./address.js";
import { numberOf, page, stepNumbered, stepOf } from "./data.js";
import { byId } from "./dom.js";
import { drawGraph } from "./graph.js";
import { drawChoice, drawHeader } from "./header.js";
import { drawCards, drawChecks } from "./panels.js";
import { Story } from "./story.js";

const slider = /** @type {HTMLInputElement} */ (byId("slider"));
const reads = /** @type {HTMLInputElement} */ (byId("reads"));
const stories = page.runs.map((_, place) => new Story(place, (step) => show(step, stories[place])));
const choice = drawChoice((place) => openAt(stories[place], null));

/** The story whose step the commits, the checks and the cards belong to. */
let chosen = stories[0];

/** @param {Story} story */
function choose(story) {
  const { run } = story;
  chosen = story;
  choice.selectedIndex = story.place;
  drawHeader(run);
  // Putting a story in again would lose its scrolling.
  const shown = page.parting === null ? [story] : stories;
  if (!story.section.isConnected) byId("stories").replaceChildren(...shown.map(({ section }) => section));
  for (const other of stories) other.section.classList.toggle("chosen", other === story);
  slider.max = String(run.steps.length);
  byId("fault").toggleAttribute("disabled", story.nextFault() === null);
  const steps = run.steps.map((_, index) => stepOf(run, index + 1));
  byId("folding").hidden = !steps.some(({ kind }) => kind === "read");
  byId("guesses").hidden = !steps.some(({ guess }) => guess);
  byId("primes").hidden = !run.commits.some(({ name }) => name.endsWith("'"));
}

/**
 * Gives the step's line. A story beside the chosen one keeps pace with it.
 * @param {number} step
 */
function show(step, story = chosen) {
  if (!story.section.matches(".chosen")) choose(story);
  const { run } = story;
  const count = run.steps.length;
  const current = Math.min(Math.max(step, 0), count);
  const number = numberOf(run, current);
  slider.value = String(current);
  byId("position").textContent = `Step ${number} of ${numberOf(run, count)}`;
  byId("moment").textContent = `after step ${number}${page.parting === null ? "" : ` · ${run.label}`}`;
  for (const id of ["first", "back"]) byId(id).toggleAttribute("disabled", current === 0);
  for (const id of ["forward", "last"]) byId(id).toggleAttribute("disabled", current === count);
  drawGraph(run, current);
  drawChecks(run, current, show);
  drawCards(run, current);
  writeAddress(stories.length > 1 ? story.place : null, number, current - stepNumbered(run, number) + 1);
  for (const other of stories) {
    if (other !== story && other.section.isConnected) other.show(current, reads.checked);
  }
  return story.show(current, reads.checked);
}

/**
 * Shows a step, or else the one that explains the run, and scrolls the whole page to it.
 * @param {Story} story
 * @param {number | null} step
 */
function openAt(story, step) {
  const { openAt: telling, steps } = story.run;
  show(step ?? telling ?? page.parting?.step ?? steps.length, story).scrollIntoView({ block: "nearest" });
}

function followAddress() {
  const { run, step, nth } = readAddress();
  const story = stories[run ?? -1] ?? stories[page.parting === null ? 0 : 1];
  openAt(story, step === null ? null : stepNumbered(story.run, step) + nth - 1);
}

function listen() {
  /** @type {[button: string, keys: string[], target: () => number][]} */
  const moves = [
    ["first", ["Home"], () => 0],
    ["back", ["ArrowLeft", "ArrowUp"], () => chosen.neighbour(-1)],
    ["forward", ["ArrowRight", "ArrowDown"], () => chosen.neighbour(1)],
    ["last", ["End"], () => chosen.run.steps.length],
    ["fault", [], () => chosen.nextFault() ?? chosen.current],
    ["parting", [], () => page.parting?.step ?? chosen.current],
  ];
  for (const [id, , target] of moves) byId(id).addEventListener("click", () => show(target()));
  document.addEventListener("keydown", (event) => {
    const move = moves.find(([, keys]) => keys.includes(event.key));
    if (move === undefined || event.target === choice || event.altKey || event.ctrlKey || event.metaKey) return;
    // Otherwise a focused slider would take a step of its own.
    event.preventDefault();
    show(move[2]());
  });
  slider.addEventListener("input", () => show(slider.valueAsNumber));
  reads.addEventListener("change", () => show(chosen.current));
  addEventListener("hashchange", followAddress);
  // A phone's height changes as its reader scrolls, and that is no reason to move anything.
  let width = innerWidth;
  addEventListener("resize", () => {
    if (width !== innerWidth) show(chosen.current);
    width = innerWidth;
  });
}

// The address says where to look, so a reload must not scroll back to where the reader was.
history.scrollRestoration = "manual";
byId("parting").hidden = page.parting === null;
listen();
followAddress();
