// Times and lengths of time, by the service's clock.

import { element, having } from "../shell/dom.js";

let skew = 0;

/** @param {number} millis the service's time */
export function setClock(millis) {
  skew = millis - Date.now();
}

export const now = () => Date.now() + skew;

/** @param {number} millis */
export function duration(millis) {
  const seconds = Math.max(0, Math.round(millis / 1000));
  const units = /** @type {const} */ ([
    [2 * 86400, 86400, "d"],
    [2 * 3600, 3600, "h"],
    [100, 60, "min"],
  ]);
  const [, size, unit] = units.find(([from]) => seconds >= from) ?? [0, 1, "s"];
  return `${Math.round(seconds / size)}\u00a0${unit}`;
}

/** @param {number} millis */
export const date = (millis) =>
  new Date(millis).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

/**
 * @param {number} millis
 * @param {string} text
 */
const time = (millis, text) =>
  having(element("time", "", text), {
    datetime: new Date(millis).toISOString(),
    title: date(millis),
  });

/** @param {number} millis */
export const ago = (millis) => time(millis, `${duration(now() - millis)} ago`);

/** @param {number} millis */
export const at = (millis) => time(millis, date(millis));

/**
 * When something is expected.
 * @param {number} millis
 */
export const soon = (millis) =>
  millis - now() < 1000 ? "any moment" : `in about ${duration(millis - now())}`;
