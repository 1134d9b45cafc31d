// The dashboard's addresses. They follow the `#`, so they work under any prefix that a proxy adds.

/** @typedef {Record<string, string | number | null | undefined>} Query */

/**
 * A path with those of the parameters that have a value.
 * @param {string} path
 * @param {Query} query
 */
export function withQuery(path, query) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text === "" ? path : `${path}?${text}`;
}

export function current() {
  const [path = "", ...rest] = location.hash.replace(/^#\/?/, "").split("?");
  return { path, query: Object.fromEntries(new URLSearchParams(rest.join("?"))) };
}

/**
 * This page, with some parameters changed.
 * @param {Query} changes
 */
export function here(changes) {
  const { path, query } = current();
  return withQuery(`#/${path}`, { ...query, ...changes });
}

export const to = {
  queue: (/** @type {string} */ base) => withQuery("#/queue", { base }),
  changes: (/** @type {Query} */ query) => withQuery("#/changes", query),
  change: (/** @type {number} */ id) => `#/changes/${id}`,
  jobs: (/** @type {Query} */ query) => withQuery("#/jobs", query),
  job: (/** @type {number} */ id) => `#/jobs/${id}`,
  log: (/** @type {number} */ job) => `#/jobs/${job}/log`,
  check: (/** @type {{job: number, number: number}} */ it) =>
    `#/jobs/${it.job}/checks/${it.number}`,
};
