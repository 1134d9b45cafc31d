// One base's queue, whole.

import { chainPicture } from "../parts/chain.js";
import { entryRow } from "../parts/entry.js";
import { heading, rows, section } from "../parts/layout.js";
import { loadTrends, plots } from "../parts/plots.js";
import { outlook, queueControls } from "../parts/queue.js";
import { branch, link } from "../parts/words.js";
import { here, to, withQuery } from "../shell/address.js";
import { get } from "../shell/api.js";
import { element } from "../shell/dom.js";

/** @import {Page, Queue, Status} from "../types.js" */

const PAGE = 50;

/**
 * @param {Record<string, string>} query
 * @returns {Promise<Page>}
 */
export async function queuePage({ base = "", offset = "0", span }) {
  /** @type {Queue} */
  const queue = await get(withQuery("queue", { base, offset, limit: PAGE }));
  const trends = await loadTrends(span, queue.counts, base);
  const [{ counts, testing, waiting }, skipped] = [queue, Number(offset)];
  const pager = element(
    "p",
    "pager",
    skipped > 0 && link(here({ offset: Math.max(0, skipped - PAGE) || null }), "Sooner"),
    skipped + PAGE < counts.queued && link(here({ offset: skipped + PAGE }), "Later"),
  );
  const draw = (/** @type {Status} */ status) => [
    element("div", "bar", heading("The queue for ", branch(base)), queueControls(status, base)),
    outlook(queue),
    skipped === 0 &&
      section(
        "slots",
        ["Slots"],
        chainPicture(queue),
        testing.length > 0 && rows(testing.map((entry) => entryRow(entry))),
      ),
    section(
      "waiting",
      [`Waiting: ${counts.queued}`, link(to.changes({ base }), "All its changes")],
      rows(
        waiting.map((entry) => entryRow(entry)),
        counts.queued > 0 ? "The queue is not this long." : "Nothing is waiting.",
      ),
      pager,
    ),
    plots(trends, span),
  ];
  return { title: `The queue for ${base}`, draw };
}
