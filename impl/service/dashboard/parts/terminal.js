// A program's output as a terminal would have shown it, with its colours and without its codes.

import { element, inline } from "../shell/dom.js";

const ESC = "\u001b";
const BELL = "\u0007";

/**
 * The sequences of ECMA-48. The first group holds the parameters of one that sets a style. A string
 * that is never ended goes no further than its line.
 */
const SEQUENCE = new RegExp(
  `${ESC}(?:\\[([0-9;:]*)m|\\[[0-?]*[ -/]*[@-~]|[\\]PX^_][^${BELL}${ESC}\\n]*${BELL}?|[ -/]*[0-~])`,
);

const COLOURS = ["", "red", "green", "yellow", "blue", "magenta", "cyan", ""];

/** @typedef {{colour: string, weight: string}} Style */

/**
 * @param {Style} style
 * @param {string} parameters
 */
function restyle({ colour, weight }, parameters) {
  const codes = parameters.split(";").map((code) => parseInt(code || "0"));
  for (let index = 0; index < codes.length; index++) {
    const code = codes[index] ?? 0;
    if (code === 0) [colour, weight] = ["", ""];
    else if (code === 1 || code === 22) weight = code === 1 ? "bold" : "";
    else if (code === 39) colour = "";
    else if ((code >= 30 && code <= 37) || (code >= 90 && code <= 97))
      colour = COLOURS[code % 10] ?? "";
    else if (code === 38 || code === 48 || code === 58) {
      // A colour by its number, of which the first 16 are the usual ones, or by its three parts.
      const [form, number = 0] = codes.slice(index + 1);
      if (code === 38) colour = form === 5 && number < 16 ? (COLOURS[number % 8] ?? "") : "";
      index += form === 5 ? 2 : form === 2 ? 4 : 0;
    }
  }
  return { colour, weight };
}

/** @param {string} output */
export function terminal(output) {
  /** @type {{text: string, classes: string}[]} */
  const runs = [];
  let [style, lineStart, isOverwriting] = [{ colour: "", weight: "" }, 0, false];
  output.split(SEQUENCE).forEach((/** @type {string | undefined} */ piece, index) => {
    if (piece === undefined) return;
    if (index % 2 === 1) return void (style = restyle(style, piece));
    for (const text of piece.split(/([\r\n\t])/).filter((it) => it !== "")) {
      // A progress bar returns to the start of its line, and writes it again.
      if (isOverwriting && text !== "\n" && text !== "\r") runs.length = lineStart;
      isOverwriting = text === "\r";
      const classes = `${style.colour} ${style.weight}`.trim();
      if (!isOverwriting) runs.push({ text: "\n\t".includes(text) ? text : inline(text), classes });
      if (text === "\n") lineStart = runs.length;
    }
  });
  const screen = element("pre", "terminal card");
  for (const { text, classes } of runs) {
    const node = document.createTextNode(text);
    screen.append(classes === "" ? node : element("span", classes, node));
  }
  screen.normalize();
  return screen;
}
