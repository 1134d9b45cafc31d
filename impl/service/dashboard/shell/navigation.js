// Puts a page in place, and the focus where someone at the keyboard expects it.

import { current, withQuery } from "./address.js";
import { patch, region } from "./dom.js";

/** @import {Child} from "../types.js" */

const main = region("page");

/** @type {?{hash: string, place: string}} */
let shown = null;

/** @param {string} address */
const linksTo = (address) =>
  [...main.querySelectorAll("a")].filter((link) => link.getAttribute("href") === address);

/** Back on a page, the link that it was left by. On a new one, its heading. */
function focusOnArrival() {
  const { address = "", index = 0 } = history.state ?? {};
  const link = linksTo(address)[index] ?? linksTo(address)[0];
  if (!link) scrollTo(0, 0);
  (link ?? main.querySelector("h2"))?.focus({ preventScroll: !link });
}

/**
 * A filter or a span changes a page where it is. Anything else in the address leads to another.
 * @param {boolean} isStandIn
 */
function placeOf(isStandIn) {
  const { path, query } = current();
  return JSON.stringify([
    isStandIn,
    path,
    query.before,
    query.offset,
    path === "queue" && query.base,
  ]);
}

/** Whether the address has led away from the page that is shown. */
export const hasLeft = () => shown?.place !== placeOf(false);

/**
 * @param {Child[]} children
 * @param {boolean} isStandIn whether the page itself is yet to come
 */
export function show(children, isStandIn = false) {
  const [{ path }, place] = [current(), placeOf(isStandIn)];
  const before = shown;
  shown = { hash: location.hash, place };
  if (before?.place !== place) main.replaceChildren();
  patch(main, children);
  if (before?.hash === shown.hash && before.place === place) return;
  for (const form of document.querySelectorAll("form[data-finds]")) {
    /** @type {HTMLFormElement} */ (form).reset();
  }
  for (const link of document.querySelectorAll("nav a")) {
    const section = path.split("/")[0]?.replace(/^queue$/, "");
    link.ariaCurrent = link.getAttribute("href") === `#/${section}` ? "page" : null;
  }
  if (before !== null && before.place !== place) focusOnArrival();
}

/** @param {HTMLFormElement} form */
function find(form) {
  const fields = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
  location.hash = withQuery(`#/${form.dataset.finds}`, Object.fromEntries(fields));
}

export function attendToNavigation() {
  main.addEventListener("click", ({ target }) => {
    const link = target instanceof Element ? target.closest("a") : null;
    const address = link?.getAttribute("href");
    if (link && address)
      history.replaceState({ address, index: linksTo(address).indexOf(link) }, "");
  });
  document.addEventListener("submit", (event) => {
    if (!(event.target instanceof HTMLFormElement && event.target.dataset.finds)) return;
    event.preventDefault();
    history.replaceState(null, "");
    find(event.target);
  });
  main.addEventListener("change", ({ target }) => {
    if (target instanceof HTMLSelectElement) target.form?.requestSubmit();
  });
}
