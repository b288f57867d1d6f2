// A list of any length, with only the rows in sight in the DOM. The list holds the focus and a cursor marks the row,
// so neither is lost when that row scrolls away or changes its place.

/** @import { Child, Props } from "../core/dom.js" */
import { control, h, hasSelection } from "../core/dom.js";
import { redrawNow } from "../core/redraw.js";

const SPARE_ROWS = 8;

/** What outlives a draw, and a visit to another view. */
export class Place {
  top = 0;
  cursor = "";
  /** The list starts from its top when this changes. */
  scope = "";
}

/**
 * @template {{id: string}} T
 * @typedef {object} Rows
 * @property {Place} place
 * @property {string} scope
 * @property {T[]} items
 * @property {number} height Of a row, and of the head.
 * @property {Props} props
 * @property {Child} [head]
 * @property {(item: T, index: number) => [Props, ...Child[]]} row
 * @property {(item: T) => void} open
 * @property {(key: string, item: T) => T | undefined} [onKey] Returns the row to go to, if the key was its own.
 */

/** @template {{id: string}} T @param {Rows<T>} list */
export function rows(list) {
  const { place, scope, items, height } = list;
  const isReset = place.scope !== scope;
  if (isReset) Object.assign(place, { scope, top: 0, cursor: "" });
  const inSight = Math.ceil(innerHeight / height);
  const first = Math.max(0, Math.min(Math.floor(place.top / height), items.length - inSight) - SPARE_ROWS);
  const shown = items.slice(first, first + inSight + 2 * SPARE_ROWS);
  const body = shown.map((item, offset) => {
    const [props, ...cells] = list.row(item, first + offset);
    const onclick = (/** @type {MouseEvent} */ event) => {
      place.cursor = item.id;
      const isOnControl = event.target instanceof Element && event.target.closest("a, button");
      if (!isOnControl && !hasSelection(control(event))) list.open(item);
    };
    const style = { top: `${(first + offset) * height}px`, height: `${height}px` };
    return h(
      "div.row",
      { ...props, key: item.id, id: item.id === place.cursor ? "cursor" : null, style, onclick },
      cells,
    );
  });
  const props = {
    ...list.props,
    tabindex: 0,
    "data-rows": true,
    "aria-activedescendant": shown.some((item) => item.id === place.cursor) ? "cursor" : null,
    onscroll: (/** @type {Event} */ event) => {
      place.top = control(event).scrollTop;
    },
    onfocus: () => {
      place.cursor ||= items[Math.ceil(place.top / height)]?.id ?? "";
    },
    onkeydown: (/** @type {KeyboardEvent} */ event) => onKey(list, event),
    after: (/** @type {HTMLElement} */ element, /** @type {boolean} */ isNew) => {
      if (isNew || isReset) element.scrollTop = place.top;
    },
  };
  const style = { height: `${items.length * height}px` };
  return h("div.rows", props, list.head, h("div.rows-body", { role: "presentation", style }, body));
}

/** @template {{id: string}} T @param {Rows<T>} list @param {KeyboardEvent} event */
function onKey(list, event) {
  const { place, items, height } = list;
  const element = control(event);
  if (event.target !== element || event.ctrlKey || event.metaKey || event.altKey) return;
  const at = items.findIndex((item) => item.id === place.cursor);
  const room = element.clientHeight - (list.head ? height : 0);
  const page = Math.floor(room / height);
  /** @type {Record<string, number>} */
  const steps = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -1e9, End: 1e9 };
  const [step, item] = [steps[event.key], items[at]];
  if (item && event.key === "Enter") return list.open(item);
  const next = step ? items[Math.max(0, Math.min(items.length - 1, at + step))] : item && list.onKey?.(event.key, item);
  if (!next) return;
  event.preventDefault();
  const top = items.indexOf(next) * height;
  element.scrollTop = Math.min(top, Math.max(element.scrollTop, top + height - room));
  Object.assign(place, { cursor: next.id, top: element.scrollTop });
  redrawNow();
}
