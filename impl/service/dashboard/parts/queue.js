// What the first page and a base's own page both say of a queue.

import { element } from "../shell/dom.js";
import { control, controls } from "./layout.js";
import { duration, soon } from "./time.js";

/** @import {Queue, Status} from "../types.js" */

/** @param {Queue} queue */
export function outlook({ usual_check, next_expected_at }) {
  if (usual_check === null) return null;
  const next =
    next_expected_at !== null &&
    ` If all pass, a change queued now lands ${soon(next_expected_at)}.`;
  const usual = usual_check < 1000 ? "under a second" : `about ${duration(usual_check)}`;
  return element("p", "note outlook", `A check takes ${usual}.`, next);
}

/**
 * @param {Status} status
 * @param {string} base
 */
export const queueControls = ({ hosted, paused }, base = "") =>
  controls(
    control("Queue a change", "queue", { hosted, base }),
    !paused && control("Pause landings", "pause"),
  );
