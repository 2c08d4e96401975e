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
 * An element is never reused for another key, so a click cannot land on a job that has just moved.
 * @type {(node: Node, part: Part) => boolean}
 */
function fits(node, part) {
  const old = drawn.get(node);
  if (typeof part === "string") return !old;
  return old?.tag === part.tag && old.attributes["data-key"] === part.attributes["data-key"];
}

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
  parts.forEach((part, index) => {
    /** @type {Node | undefined} */
    let node = parent.childNodes[index];
    if (!node) node = parent.appendChild(create(part));
    else if (!fits(node, part)) {
      const stale = node;
      parent.replaceChild((node = create(part)), stale);
    }
    if (typeof part !== "string") dress(/** @type {Element} */ (node), part);
    else if (node.nodeValue !== part) node.nodeValue = part;
  });
  while (parent.childNodes.length > parts.length) parent.lastChild?.remove();
}
