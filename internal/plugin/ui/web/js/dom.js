// Builds and updates elements. A string only ever becomes a text node or an
// attribute's value, so no text from the cluster can be taken for markup.

const svgTags = new Set(["svg", "path", "rect", "title"]);

/** Returns a new element. Attributes and children that are false or missing are left out. */
export function el(tag, attributes, ...children) {
  const element = svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (present(value)) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(present));
  return element;
}

const present = (value) => value !== false && value !== undefined && value !== null;

export const byId = (id) => document.getElementById(id);

/**
 * Makes parent's children look like those given, and touches only what differs, so
 * that focus and selected text survive. An element with a data-key keeps its identity
 * when it moves. Listeners are not carried over: put them on an ancestor.
 */
export function patch(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, el("div", {}, children));
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
}

const keyOf = (node) => node.dataset?.key;

function patchChildren(parent, model) {
  const keyed = new Map([...parent.children].filter(keyOf).map((child) => [keyOf(child), child]));
  let next = parent.firstChild;
  for (const wanted of [...model.childNodes]) {
    const old = keyOf(wanted) ? keyed.get(keyOf(wanted)) : next;
    const node = old?.nodeName === wanted.nodeName && keyOf(old) === keyOf(wanted) ? patchNode(old, wanted) : wanted;
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  while (next) {
    const leftover = next;
    next = next.nextSibling;
    leftover.remove();
  }
}

function patchNode(node, model) {
  if (node.isEqualNode(model)) return node;
  if (node instanceof Text) {
    node.data = model.data;
    return node;
  }
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  patchChildren(node, model);
  return node;
}
