// One run's steps, as sentences beside a lane for each actor.

import { numberOf, page, stepOf } from "./data.js";
import { centre, element, reveal, tag } from "./dom.js";
import { runHeader } from "./header.js";

/** @import { Parting } from "./data.js" */

/** How many steps are drawn at a time. All of a long run would take seconds to lay out. */
const STEPS_DRAWN = 400;

/** How much of the width narrow lanes may take, and wide ones, so the sentences stay readable. */
const [NARROW_SHARE, WIDE_SHARE] = [0.34, 0.44];

/** A lane's width in pixels: the least and the most under upright names, and the one under level names. */
const [TIGHT_LANE, NARROW_LANE, WIDE_LANE] = [9, 20, 62];

export class Story {
  /**
   * @param {number} place The run's, on the page.
   * @param {(step: number) => void} go
   */
  constructor(place, go) {
    this.place = place;
    this.run = page.runs[place];
    this.go = go;
    this.current = 0;
    this.showsReads = false;
    /** @type {Map<number, HTMLElement>} */
    this.lines = new Map();
    this.list = element("ol", "steps");
    const lanes = element("div", "lanes", ...this.run.lanes.map((name) => element("span", "", name)));
    this.section = element("section", "story", lanes, this.list);
    this.section.ariaLabel = this.run.label || "Steps";
    if (page.parting !== null) {
      const header = runHeader(this.run);
      header.addEventListener("click", () => go(this.current));
      this.section.prepend(header);
    }
  }

  /**
   * Whether a step is routine, and the reader has no need of it.
   * @param {number} number
   */
  isFolded(number) {
    const { kind, remarks } = stepOf(this.run, number);
    const matters = [this.run.openAt, this.run.steps.length, page.parting?.step].includes(number);
    return kind === "read" && !this.showsReads && !matters && remarks.length === 0;
  }

  /**
   * The nearest step that is not folded, before or after the current one.
   * @param {1 | -1} direction
   */
  neighbour(direction) {
    let number = this.current + direction;
    while (this.isFolded(number)) number += direction;
    return number;
  }

  /** The next step that is a fault, going round at the end. */
  nextFault() {
    const count = this.run.steps.length;
    for (let ahead = 0; ahead < count; ahead += 1) {
      const number = ((this.current + ahead) % count) + 1;
      const { kind, detail } = stepOf(this.run, number);
      if (kind === "fault" || detail === "flaked" || detail === "cancelled") return number;
    }
    return null;
  }

  /**
   * Marks a step, or the nearest that there is, and scrolls to it.
   * @param {number} step
   * @param {boolean} showsReads
   */
  show(step, showsReads) {
    this.lines.get(this.current)?.removeAttribute("aria-current");
    const wasFolded = this.isFolded(this.current) || showsReads !== this.showsReads;
    this.current = Math.min(Math.max(step, 0), this.run.steps.length);
    this.showsReads = showsReads;
    if (wasFolded || !this.lines.has(this.current)) this.draw();
    this.fitLanes();
    const line = /** @type {HTMLElement} */ (this.lines.get(this.current));
    line.setAttribute("aria-current", "step");
    this.list.style.setProperty("--line", `${line.offsetHeight + 1}px`);
    const mark = [line.previousElementSibling, line.nextElementSibling].find((other) => other?.matches(".parted"));
    // What follows the parting matters as much as what led to it.
    if (mark instanceof HTMLElement) centre(this.list, mark);
    reveal(this.list, line);
    return line;
  }

  fitLanes() {
    const count = this.run.lanes.length;
    const room = this.section.clientWidth / count;
    const narrow = Math.min(Math.floor(room * NARROW_SHARE) || room * NARROW_SHARE, NARROW_LANE);
    const lane = room * WIDE_SHARE >= WIDE_LANE ? WIDE_LANE : narrow;
    this.section.classList.toggle("narrow", lane < WIDE_LANE);
    // Each sentence names its actor, so lanes that have no room for names do without.
    this.section.classList.toggle("crowded", lane < TIGHT_LANE);
    this.section.style.setProperty("--lanes", String(count));
    this.section.style.setProperty("--lane", `${lane}px`);
    const digits = String(numberOf(this.run, this.run.steps.length)).length;
    this.section.style.setProperty("--number", `${digits * 8 + 14}px`);
  }

  draw() {
    const count = this.run.steps.length;
    const first = Math.max(Math.min(this.current - STEPS_DRAWN / 2, count - STEPS_DRAWN), 0);
    const last = Math.min(first + STEPS_DRAWN, count);
    this.lines.clear();
    this.list.replaceChildren();
    if (first > 0) this.list.append(this.more("Earlier steps", first - 1));
    for (let number = first; number <= last + 1; number += 1) {
      if (number === page.parting?.step) this.list.append(this.parting(page.parting));
      if (number > last || (this.isFolded(number) && number !== this.current)) continue;
      const line = this.line(number);
      this.lines.set(number, line);
      this.list.append(line);
    }
    if (last < count) this.list.append(this.more("Later steps", last + 1));
  }

  /** @param {Parting} parting */
  parting({ step, sides }) {
    const side = sides[this.place];
    const words = side === stepOf(this.run, step).text ? [] : [` ${side}`];
    return element("li", "parted", element("strong", "", "The runs part here."), ...words);
  }

  /**
   * @param {string} text
   * @param {number} step
   */
  more(text, step) {
    const button = element("button", "", text);
    button.addEventListener("click", () => this.go(step));
    return element("li", "more", button);
  }

  /** @param {number} number */
  line(number) {
    const { text, kind, detail, guess, from, to, time, remarks } = stepOf(this.run, number);
    const track = element("span", "track");
    track.style.setProperty("--from", String(from ?? 0));
    track.style.setProperty("--to", String(to ?? 0));
    if (from !== null && to !== null) {
      track.append(element("i", `mark ${from === to ? "" : "sent"} ${to < from ? "leftwards" : ""}`));
    }
    const look = kind === "check" ? `check ${detail}` : kind;
    const words = element("p", "", element("span", "text", text));
    if (time !== null) words.prepend(element("time", "", time));
    if (detail !== null) words.append(tag(look, detail));
    if (guess) words.append(tag("note", "guess"));
    const { tone } = this.run.verdict;
    if (number === this.run.openAt && tone !== "holds") words.append(tag(`verdict ${tone}`, tone));
    if (remarks.length > 0) words.append(element("span", "remark", remarks.join("\n")));
    const shown = String(numberOf(this.run, number));
    const line = element("li", guess ? `${look} guess` : look, element("span", "number", shown), track, words);
    line.dataset.step = shown;
    line.addEventListener("click", () => this.go(number));
    return line;
  }
}
