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
 * Scrolls a box, and nothing around it, to put a line in its middle, or at its top if it is taller.
 * @param {HTMLElement} box
 * @param {HTMLElement} line
 */
export function centre(box, line) {
  box.scrollTop = line.offsetTop - Math.max(box.clientHeight - line.offsetHeight, 0) / 2;
}

/**
 * Centres a line, unless all of it is in view.
 * @param {HTMLElement} box
 * @param {HTMLElement} line
 */
export function reveal(box, line) {
  const above = line.offsetTop - box.scrollTop;
  if (above < 0 || above + line.offsetHeight > box.clientHeight) centre(box, line);
}
