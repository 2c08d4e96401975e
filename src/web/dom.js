// Brings the page in line with a description of it, and touches only what differs, so that a
// selection, a scrolled box and an opened group outlast each refresh. A string is always text.

/** @typedef {Record<string, string | number | boolean>} Attributes */
/** @typedef {{tag: string, attributes: Attributes, children: Part[]}} Shape */
/** @typedef {Shape | string} Part */
/** @typedef {Part | Part[] | false | null | undefined} Child */

/** @type {WeakMap<Node, Shape>} */
const drawn = new WeakMap();

/** @type {(children: Child[]) => Part[]} */
const partsOf = (children) => /** @type {Part[]} */ (children.flat().filter(Boolean));

/**
 * A selector is a tag and its classes, as "div.row.wide".
 * @type {(selector: string, attributes?: Attributes, ...children: Child[]) => Shape}
 */
function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return { tag, attributes: { class: classes.join(" "), ...attributes }, children: partsOf(children) };
}

/** @type {(part: Part) => Node} */
function create(part) {
  if (typeof part === "string") return document.createTextNode(part);
  return ["svg", "path"].includes(part.tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", part.tag)
    : document.createElement(part.tag);
}

/**
 * An element is never reused for another key. Those without a key are matched in their order.
 * @type {(part: Part | undefined) => string}
 */
const identityOf = (part) =>
  typeof part === "object" ? `${part.tag} ${part.attributes["data-key"] ?? `.${part.attributes.class}`}` : "";

/** @type {(element: Element, shape: Shape) => void} */
function dress(element, shape) {
  const old = drawn.get(element)?.attributes ?? {};
  for (const name in { ...old, ...shape.attributes }) {
    const value = shape.attributes[name] ?? false;
    if (value === old[name]) continue;
    if (value === false) element.removeAttribute(name);
    else element.setAttribute(name, String(value));
  }
  drawn.set(element, shape);
  patch(element, ...shape.children);
}

/** @type {(parent: Element, ...children: Child[]) => void} */
function patch(parent, ...children) {
  const parts = partsOf(children);
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const node of parent.childNodes) {
    const identity = identityOf(drawn.get(node));
    if (!unused.get(identity)?.push(node)) unused.set(identity, [node]);
  }
  const nodes = parts.map((part) => unused.get(identityOf(part))?.shift() ?? create(part));
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  nodes.forEach((node, index) => {
    // Moving an element would take the focus from it, so the others move around it.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
    const part = parts[index];
    if (typeof part !== "string") dress(/** @type {Element} */ (node), part);
    else if (node.nodeValue !== part) node.nodeValue = part;
  });
}

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {(selector: string, root?: ParentNode) => HTMLElement[]} */
const findAll = (selector, root = document) => [...root.querySelectorAll(selector)].map((e) => /** @type {HTMLElement} */ (e));
/** @type {(event: Event, selector: string) => HTMLElement | null} */
const around = (event, selector) => (event.target instanceof Element ? event.target.closest(selector) : null);
