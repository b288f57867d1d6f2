// The cluster beside git, for each object that differs.

/** @import { Child } from "../core/dom.js" */
/** @import { Remote } from "../core/remote.js" */
/** @import { Tone } from "../ui/status.js" */
/** @import { Detail, Diff, DiffRow, Line } from "../wire.js" */
import { appPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, keyText, matcher, sentence } from "../core/format.js";
import { stampOf } from "../core/live.js";
import { load } from "../core/remote.js";
import { param } from "../core/router.js";
import { icon } from "../ui/icons.js";
import { empty, firstOf, ITEM, loaded, notice, objectName, searchBox } from "../ui/parts.js";
import { tag } from "../ui/status.js";

const CONTEXT = 3;
/** Objects start closed once this many changed lines are on show. */
const BUDGET = 1000;
/** @type {Record<string, [Tone, string]>} */
const ACTIONS = { create: ["good", "Create"], update: ["busy", "Update"], prune: ["bad", "Not in git"] };

/** The objects and folds that a person has opened or closed. @type {Map<string, boolean>} */
const opened = new Map();

/** @param {Detail} app */
export function diffTab(app) {
  const { id, sync } = app.summary;
  /** @type {Remote<Diff[]>} */
  const remote = load(appPath(id, "diff"), stampOf(id));
  return loaded(remote, (all) => {
    if (!all.length && sync === "Synced") return empty("good", "No differences", "The cluster has what git says.");
    if (!all.length) return empty("unknown", "No differences are known", "The app has not been compared in full.");
    const matches = matcher(param("q"));
    const found = all.filter(({ key }) => matches(keyText(key).toLowerCase()));
    const { shown, more } = firstOf("diff", found);
    let spent = 0;
    const cards = shown.map((diff) => {
      const changed = diff.rows.filter((row) => row.change !== "same");
      const fits = spent + changed.length <= BUDGET;
      if (fits) spent += changed.length;
      return card(`${id} ${keyText(diff.key)}`, diff, changed, fits);
    });
    return [
      h(
        "div.toolbar",
        searchBox("Filter objects"),
        h("span.tally", `${count(found.length, "object")} with differences`),
      ),
      app.effects.map(({ object, text }) => notice("warn", "warning", objectName(object), text)),
      cards,
      more,
    ];
  });
}

/** @param {string} id @param {Diff} diff @param {DiffRow[]} changed @param {boolean} startsOpen */
function card(id, { key, action, note, rows }, changed, startsOpen) {
  const isOpen = opened.get(id) ?? startsOpen;
  const [tone, word] = ACTIONS[action] ?? ["plain", action];
  const head = h(
    "button.card-head",
    { type: "button", "aria-expanded": isOpen, onclick: () => opened.set(id, !isOpen) },
    icon(isOpen ? "down" : "right"),
    objectName(key),
    tag(tone, word),
    h("span.faint", note && sentence(note)),
    h(
      "code.tally",
      h("span.bad", `−${changed.filter((it) => it.left).length}`),
      " ",
      h("span.good", `+${changed.filter((it) => it.right).length}`),
    ),
  );
  const columns = h("colgroup", h("col.gutter"), h("col"), h("col.gutter"), h("col"));
  const sides = h("thead", h("tr", h("th", { colspan: 2 }, "In the cluster"), h("th", { colspan: 2 }, "In git")));
  const body =
    isOpen && rows.length > 0 && h("div.scrolls", h("table.diff", columns, sides, h("tbody", folded(id, rows))));
  return h("section.card", { key: id, ...ITEM }, head, body);
}

/** @param {string} id @param {DiffRow[]} rows */
function folded(id, rows) {
  /** @type {Child[]} */
  const out = [];
  for (let start = 0, end = 0; start < rows.length; start = end) {
    const isSame = rows[start]?.change === "same";
    while (end < rows.length && (rows[end]?.change === "same") === isSame) end += 1;
    const [from, to] = [start ? start + CONTEXT : 0, end < rows.length ? end - CONTEXT : end];
    const fold = `${id} ${from}`;
    if (isSame && to - from > 2 && !opened.get(fold)) {
      const props = { type: "button", onclick: () => opened.set(fold, true) };
      const button = h("button", props, icon("unfold"), count(to - from, "unchanged line"));
      const gap = h("tr.fold", { key: from }, h("td", { colspan: 4 }, button));
      out.push(rows.slice(start, from).map(row), gap, rows.slice(to, end).map(row));
    } else out.push(rows.slice(start, end).map(row));
  }
  return out;
}

/** @param {DiffRow} row */
function row({ left, right, change }) {
  /** @param {Line | null} line @param {Line | null} other @param {"del" | "ins"} mark */
  const side = (line, other, mark) => {
    const tone = !line ? "blank" : change === "same" ? "" : mark;
    const text = line && (change === "changed" && other ? marked(line.text, other.text, mark) : line.text);
    return [h("td.number", { class: tone }, line?.number), h("td.line", { class: tone }, text)];
  };
  return h("tr", { key: `${left?.number} ${right?.number}` }, side(left, right, "del"), side(right, left, "ins"));
}

/** Marks the words between what both lines start and end with. @param {string} text @param {string} other @param {string} mark */
function marked(text, other, mark) {
  const [ours, theirs] = [text.split(/\b/), other.split(/\b/)];
  const most = Math.min(ours.length, theirs.length);
  let [head, tail] = [0, 0];
  while (head < most && ours[head] === theirs[head]) head += 1;
  while (head + tail < most && ours.at(-1 - tail) === theirs.at(-1 - tail)) tail += 1;
  const part = (/** @type {number} */ from, /** @type {number} */ to) => ours.slice(from, to).join("");
  return [part(0, head), h(mark, part(head, ours.length - tail)), part(ours.length - tail, ours.length)];
}
