// Views describe elements, and `patch` changes only what differs. An element that stays is never made again, so it
// keeps its focus, scroll position and selection. Text only ever becomes a text node.

import { redraw } from "./redraw.js";

/** @typedef {View | string | number | false | null | undefined | Child[]} Child */
/**
 * Attributes, and: `key`, which tells siblings apart; `on...` handlers; `style`, as an object; and `after`, which is
 * called with the element, and whether it is new, once the page is up to date.
 * @typedef {Record<string, unknown>} Props
 */

export class View {
  /** @param {string} selector @param {Props} props @param {Child[]} children */
  constructor(selector, props, children) {
    this.selector = selector;
    this.props = props;
    this.children = children;
  }
}

/**
 * @param {string} selector A tag and its classes, as in `span.badge`. They are part of the element's identity, so a
 * class that comes and goes belongs in `class`.
 * @param {Props | Child} [first]
 * @param {Child[]} rest
 */
export function h(selector, first, ...rest) {
  const isProps = typeof first === "object" && first !== null && !(first instanceof View) && !Array.isArray(first);
  return isProps ? new View(selector, first, rest) : new View(selector, {}, [first, ...rest]);
}

/** @type {WeakMap<Node, {slot: string, props: Props}>} */
const drawn = new WeakMap();

/** @param {Element} root @param {Child} content */
export function patch(root, content) {
  /** @type {(() => void)[]} */
  const hooks = [];
  patchChildren(root, [content], hooks);
  for (const hook of hooks) hook();
}

/** @param {Child[]} children @param {(View | string)[]} into */
function flatten(children, into = []) {
  for (const child of children) {
    if (Array.isArray(child)) flatten(child, into);
    else if (child instanceof View) into.push(child);
    else if (child || child === 0) into.push(String(child));
  }
  return into;
}

/** @param {Element} parent @param {Child[]} children @param {(() => void)[]} hooks */
function patchChildren(parent, children, hooks) {
  const unused = new Map([...parent.childNodes].map((node) => [drawn.get(node)?.slot, node]));
  /** @type {Map<string, number>} */
  const seen = new Map();
  const nodes = flatten(children).map((view) => {
    const kind = typeof view === "string" ? "" : `${view.selector} ${view.props.key ?? ""}`;
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    const slot = `${kind} ${seen.get(kind)}`;
    const node = unused.get(slot) ?? create(view);
    unused.delete(slot);
    if (typeof view !== "string") patchElement(/** @type {HTMLElement} */ (node), view, hooks);
    else if (node.nodeValue !== view) node.nodeValue = view;
    drawn.set(node, { slot, props: typeof view === "string" ? {} : view.props });
    return node;
  });
  for (const node of unused.values()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    // Moving a node takes its focus and selection away, so the others move around it.
    if (node === next || (node.parentNode === parent && isInUse(node))) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} node */
function isInUse(node) {
  return node.contains(document.activeElement) || hasSelection(node);
}

/** @param {Node} node */
export function hasSelection(node) {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && node.contains(selection.anchorNode);
}

/** @param {View | string} view */
function create(view) {
  if (typeof view === "string") return document.createTextNode(view);
  const [tag = ""] = view.selector.split(".");
  const isDrawing = tag === "svg" || tag === "path";
  return isDrawing ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

/** @param {HTMLElement} element @param {View} view @param {(() => void)[]} hooks */
function patchElement(element, { selector, props, children }, hooks) {
  const before = drawn.get(element)?.props;
  if (!before || before.class !== props.class) {
    setAttribute(element, "class", [...selector.split(".").slice(1), props.class].filter(Boolean).join(" ") || null);
  }
  // First, because a select's value needs its options.
  patchChildren(element, children, hooks);
  for (const name in { ...before, ...props }) {
    const value = props[name];
    if (name === "key" || name === "class") continue;
    if (name === "after") {
      if (typeof value === "function") hooks.push(() => value(element, !before));
    } else if (name.startsWith("on")) element.addEventListener(name.slice(2), dispatch);
    else if (name === "style") Object.assign(element.style, value);
    else if (name === "value" || name === "checked") {
      if (!before || Reflect.get(element, name) !== value) Reflect.set(element, name, value);
    } else if (value !== before?.[name]) setAttribute(element, name, value);
  }
}

/** @param {Element} element @param {string} name @param {unknown} value */
function setAttribute(element, name, value) {
  const isFlag = typeof value === "boolean" && !name.startsWith("aria-");
  if (value === null || value === undefined) element.removeAttribute(name);
  else if (isFlag) element.toggleAttribute(name, value);
  else element.setAttribute(name, String(value));
}

/** @this {Element} @param {Event} event */
function dispatch(event) {
  const handler = drawn.get(this)?.props[`on${event.type}`];
  if (typeof handler === "function") handler(event);
  redraw();
}

/** The control that an event came from. @param {Event} event */
export function control(event) {
  return /** @type {HTMLInputElement} */ (event.currentTarget);
}
