// Plots of wait, throughput and flakes.

import { here, withQuery } from "../shell/address.js";
import { sparing } from "../shell/api.js";
import { element, having, keyed } from "../shell/dom.js";
import { section } from "./layout.js";
import { date, duration } from "./time.js";
import { link } from "./words.js";

/** @import {Counts, Summary, Trends} from "../types.js" */

/**
 * @typedef {object} Plot
 * @property {string} name
 * @property {(summary: Summary) => string} says
 * @property {(value: number) => string} unit
 * @property {[string, string, (summary: Summary) => number][]} layers class, name and height, from the back
 */

const SPANS = ["hour", "day", "week", "month"];
const USUAL_SPAN = "day";
const HEIGHT = 100;

/** @type {Plot[]} */
const PLOTS = [
  {
    name: "Wait",
    says: ({ median_wait, p95_wait }) =>
      median_wait === null
        ? "nothing landed"
        : `median ${duration(median_wait)}, 95% within ${duration(p95_wait ?? 0)}`,
    unit: duration,
    layers: [
      ["busy pale", "95%", (it) => it.p95_wait ?? 0],
      ["busy", "median", (it) => it.median_wait ?? 0],
    ],
  },
  {
    name: "Throughput",
    says: ({ merged, ejected }) => `${merged} merged, ${ejected} ejected`,
    unit: String,
    layers: [
      ["bad", "ejected", (it) => it.merged + it.ejected],
      ["good", "merged", (it) => it.merged],
    ],
  },
  {
    name: "Flakes",
    says: ({ flaky, merged }) => `${flaky} of ${merged} landed after a failed check`,
    unit: String,
    layers: [["warn", "flaky", (it) => it.flaky]],
  },
];

const getTrends = sparing(30_000);

/**
 * @param {string | undefined} span
 * @param {Counts} counts what has finished is read again as soon as these change
 * @param {string} [base]
 * @returns {Promise<Trends>}
 */
export const loadTrends = (span, { merged, ejected }, base) =>
  getTrends(withQuery("trends", { span, base }), merged + ejected);

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
function shape(tag, attributes, ...children) {
  const made = having(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  made.append(...children);
  return made;
}

/**
 * @param {Plot} plot
 * @param {Trends} trends
 * @param {string} span
 */
function figure({ name, says, unit, layers }, { periods, total }, span) {
  const top = Math.max(
    ...periods.flatMap((period) => layers.map(([, , height]) => height(period))),
  );
  const columns = periods.map((period, x) => {
    const bars = layers.map(([classes, , value]) => {
      const height = (HEIGHT * value(period)) / (top || 1);
      return shape("rect", {
        class: classes,
        x: x + 0.12,
        width: 0.76,
        y: HEIGHT - height,
        height,
      });
    });
    const whole = shape("rect", { class: "column", x, width: 1, y: 0, height: HEIGHT });
    return shape(
      "g",
      {},
      shape("title", {}, `From ${date(period.at)}: ${says(period)}`),
      whole,
      ...bars,
    );
  });
  const picture = shape(
    "svg",
    {
      viewBox: `0 0 ${periods.length} ${HEIGHT}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `${name} over the last ${span}: ${says(total)}`,
    },
    ...columns,
  );
  const legend = layers
    .toReversed()
    .map(([classes, text]) => element("span", `key ${classes}`, text));
  const first = `${span === "hour" ? "an" : "a"} ${span} ago`;
  return keyed(
    name,
    element(
      "figure",
      "card",
      element(
        "figcaption",
        "",
        element("strong", "", name),
        " ",
        element("span", "subject", says(total)),
      ),
      element(
        "p",
        "axis",
        element("span", "", top > 0 && unit(top)),
        element("span", "", ...legend),
      ),
      picture,
      element("p", "axis", element("span", "", first), element("span", "", "now")),
    ),
  );
}

/**
 * @param {Trends} trends
 * @param {string} span
 */
export function plots(trends, span = USUAL_SPAN) {
  const choice = (/** @type {string} */ one) =>
    having(link(here({ span: one }), one), one === span ? { "aria-current": "true" } : {});
  const cut =
    trends.cut_at !== null &&
    `Too much has finished to plot it all. These go back to ${date(trends.cut_at)}.`;
  return section(
    "trends",
    [`The last ${span}`, element("span", "choices", ...SPANS.map(choice))],
    element("div", "plots", ...PLOTS.map((plot) => figure(plot, trends, span))),
    cut && element("p", "note", cut),
  );
}
