// Makes elements. A run's text reaches the page only through these, as text nodes.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {string} name
 * @param {string} classes
 * @param {(Node | string)[]} children
 */
export function element(name, classes, ...children) {
  const made = document.createElement(name);
  made.className = classes;
  made.append(...children);
  return made;
}

/**
 * @param {string} name
 * @param {Record<string, string | number>} attributes
 */
export function shape(name, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, String(value));
  return made;
}

/**
 * @param {string} classes
 * @param {string} text
 */
export const tag = (classes, text) => element("span", `tag ${classes}`, text);

/** @param {string[]} texts */
export const paragraphs = (texts) => texts.map((text) => element("p", "", text));

/** @param {{ name: string, value: string, changed?: boolean }[]} facts */
export function table(facts) {
  const cells = facts.flatMap(({ name, value, changed }) => [
    element("dt", "", name),
    element("dd", changed ? "changed" : "", value),
  ]);
  return element("dl", "", ...cells);
}

/**
 * Scrolls a box, and nothing around it, so that the lines from `first` to `last` are in view.
 * @param {HTMLElement} box
 * @param {HTMLElement} first
 * @param {HTMLElement} last
 */
export function reveal(box, first, last = first) {
  const [top, bottom] = [first.offsetTop, last.offsetTop + last.offsetHeight];
  if (top >= box.scrollTop && bottom <= box.scrollTop + box.clientHeight) return;
  const centred = (top + bottom - box.clientHeight) / 2;
  // If they do not all fit, the last one matters most.
  box.scrollTop = Math.min(Math.max(centred, bottom - box.clientHeight), last.offsetTop);
}
