// Every change and every job, searched and in pages.

import { entryRow } from "../parts/entry.js";
import { jobRow, KINDS } from "../parts/job.js";
import { heading, rows } from "../parts/layout.js";
import { link } from "../parts/words.js";
import { here, to, withQuery } from "../shell/address.js";
import { get } from "../shell/api.js";
import { element, having } from "../shell/dom.js";

/** @import {Child, Entry, Job, Page, Status} from "../types.js" */

const PAGE = 50;
/** A search that finds few rows reads them all, so it is repeated less often. */
const SEARCH_FRESH_MS = 5000;

const STATES = ["queued", "testing", "merged", "ejected", "removed"];

/**
 * @param {string} name
 * @param {string[][]} options each a value and its text
 * @param {string | undefined} chosen
 */
function choice(name, options, chosen) {
  const option = (/** @type {string[]} */ [value = "", text = value]) =>
    having(element("option", "", text), { value, ...(value === chosen && { selected: "" }) });
  const all = [["", `Any ${name}`], ...options].map(option);
  return having(element("select", "", ...all), { name, "aria-label": name });
}

/**
 * @template {{id: number}} Item
 * @param {object} list
 * @param {string} list.title
 * @param {string} list.route
 * @param {string} list.hint what can be searched for
 * @param {[string, string[][]]} list.filter
 * @param {(item: Item, status: Status) => Child} list.row
 * @param {Child} list.elsewhere
 * @param {Record<string, string>} query
 * @returns {Promise<Page>}
 */
async function listPage({ title, route, hint, filter: [name, options], row, elsewhere }, query) {
  const [{ q = "", base, before }, noun] = [query, title.toLowerCase()];
  /** @type {Item[]} */
  const found = await get(
    withQuery(route, { q, base, before, [name]: query[name], limit: PAGE + 1 }),
  );
  const [items, isNarrowed] = [found.slice(0, PAGE), Boolean(q || base || query[name])];
  const form = (/** @type {string[]} */ bases) =>
    having(
      element(
        "form",
        "filters",
        having(element("input", ""), {
          name: "q",
          type: "search",
          value: q,
          placeholder: hint,
          "aria-label": hint,
        }),
        choice(name, options, query[name]),
        (bases.length > 1 || Boolean(base)) &&
          choice(
            "base",
            bases.map((it) => [it]),
            base,
          ),
        element("button", "", "Search"),
      ),
      { role: "search", "data-finds": noun },
    );
  const draw = (/** @type {Status} */ status) => [
    element("div", "bar", heading(title), elsewhere),
    form(status.bases),
    rows(
      items.map((item) => row(item, status)),
      isNarrowed || before ? `No ${noun} match.` : `There are no ${noun} yet.`,
    ),
    element(
      "p",
      "pager",
      Boolean(before) && link(here({ before: null }), "Newest"),
      found.length > PAGE && link(here({ before: items.at(-1)?.id }), "Older"),
    ),
  ];
  return { title, draw, freshFor: isNarrowed ? SEARCH_FRESH_MS : 0 };
}

/** @param {Record<string, string>} query */
export const changesPage = (query) =>
  listPage(
    {
      title: "Changes",
      route: "entries",
      hint: "Branch, title, #number or commit",
      filter: ["state", STATES.map((state) => [state])],
      row: (/** @type {Entry} */ entry, { bases }) => entryRow(entry, bases.length > 1),
      elsewhere: Boolean(query.q) && link(to.jobs({ q: query.q }), "Search the jobs for this"),
    },
    query,
  );

/** @param {Record<string, string>} query */
export const jobsPage = (query) =>
  listPage(
    {
      title: "Jobs",
      route: "jobs",
      hint: "Branch",
      filter: ["kind", Object.entries(KINDS)],
      row: (/** @type {Job} */ job) => jobRow(job),
      elsewhere:
        /^\d+$/.test(query.q ?? "") && link(to.job(Number(query.q)), `Open job ${query.q}`),
    },
    query,
  );
