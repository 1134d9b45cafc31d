// Makes elements and keeps them current. Users' text only ever becomes a text node or an attribute.

/** @import {Child} from "../types.js" */

/**
 * Spells out what could break or reorder a line, as `inline` does for the terminal.
 * @param {string} text
 */
export function inline(text) {
  /** @type {Record<string, string>} */
  const short = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };
  const spell = (/** @type {string} */ letter) =>
    short[letter] ?? `\\u{${letter.charCodeAt(0).toString(16)}}`;
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, spell);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {...Child} children
 */
export function element(tag, classes, ...children) {
  const made = document.createElement(tag);
  if (classes !== "") made.className = classes;
  for (const child of children) {
    if (child) made.append(typeof child === "string" ? inline(child) : child);
  }
  return made;
}

/**
 * @template {Element} Made
 * @param {Made} made
 * @param {Record<string, string | number>} attributes
 */
export function having(made, attributes) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  return made;
}

/**
 * Names an element among its siblings, so that `patch` follows it as they come and go.
 * @template {Element} Made
 * @param {string | number} key
 * @param {Made} made
 */
export const keyed = (key, made) => having(made, { "data-key": key });

/** @param {string} id */
export const region = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Nodes of one identity stand for each other. A link or a button is never turned into another.
 * @param {Node} node
 */
function identity(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const names = ["id", "data-key", "data-action", "href"].map((name) => node.getAttribute(name));
  return JSON.stringify([node.nodeName, ...names]);
}

/**
 * @param {Node} shown
 * @param {Node} wanted
 */
function update(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (!(shown instanceof Element && wanted instanceof Element)) {
    shown.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  arrange(shown, [...wanted.childNodes]);
}

/**
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function arrange(parent, wanted) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const key = identity(node);
    (spare.get(key) ?? spare.set(key, []).get(key))?.push(node);
  }
  const nodes = wanted.map((node) => {
    const shown = spare.get(identity(node))?.pop();
    if (shown) update(shown, node);
    return shown ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * Gives an element these children, and touches only what differs. That keeps the focus, selections
 * and what has been typed.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, children) {
  const focused = document.activeElement;
  const present = children.filter((child) => child instanceof Node);
  arrange(parent, present);
  if (!(focused instanceof HTMLElement) || focused === document.activeElement) return;
  // It has been moved, or drawn again elsewhere, as when a job ends, or it is gone.
  const twin = [...parent.querySelectorAll("a")].find((it) => identity(it) === identity(focused));
  const heir = focused.isConnected ? focused : (twin ?? region("page").querySelector("h2"));
  heir?.focus({ preventScroll: true });
}
