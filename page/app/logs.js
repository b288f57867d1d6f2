// The end of a container's log. It follows, except while a person scrolls back or selects.

/** @import { Remote } from "../core/remote.js" */
/** @import { Detail, Key } from "../wire.js" */
import { appPath } from "../core/api.js";
import { control, h, hasSelection } from "../core/dom.js";
import { every, load } from "../core/remote.js";
import { go, here, param } from "../core/router.js";
import { empty, loaded } from "../ui/parts.js";

const LENGTHS = ["200", "1000", "5000"];
// Programs colour their logs for terminals.
const COLOURS = new RegExp(`${String.fromCharCode(27)}\\[[\\d;]*m`, "g");

let isAtEnd = true;
let stamp = 0;

/** @param {Detail} app @param {Key} key @param {string[]} containers */
export function logsOf(app, key, containers) {
  if (!app.can.logs) return empty("hold", "You are not permitted to read logs");
  const chosen = (/** @type {string} */ name, /** @type {string[]} */ all) =>
    all.find((it) => it === param(name)) ?? all[0] ?? "";
  const query = {
    container: chosen("container", containers),
    tailLines: chosen("lines", LENGTHS),
    previous: param("previous"),
  };
  const shown = document.querySelector(".log");
  const isFollowing = !shown || (isAtEnd && !hasSelection(shown));
  if (isFollowing) stamp = every(2);
  const path = appPath(app.summary.id, "logs", key, query);
  /** @type {Remote<string>} */
  const remote = load(path, stamp, "text");
  /** @param {string} name @param {string} label @param {string[]} all @param {string} [unit] */
  const select = (name, label, all, unit = "") => {
    const onchange = (/** @type {Event} */ event) => go(here({ [name]: control(event).value }), "replace");
    const options = all.map((value) => h("option", { value }, value + unit));
    return h("select", { "aria-label": label, value: chosen(name, all), onchange }, options);
  };
  const onchange = (/** @type {Event} */ event) =>
    go(here({ previous: control(event).checked ? "true" : null }), "replace");
  return [
    h(
      "div.toolbar",
      select("container", "Container", containers),
      select("lines", "Length", LENGTHS, " lines"),
      h("label.check", h("input", { type: "checkbox", checked: Boolean(query.previous), onchange }), "Previous run"),
      h("span.tally", isFollowing ? "Following" : "Held while you read"),
    ),
    loaded(remote, (text) => (text ? log(path, text, isFollowing) : empty("info", "The log is empty"))),
  ];
}

/** @param {string} key @param {string} text @param {boolean} isFollowing */
function log(key, text, isFollowing) {
  const onscroll = (/** @type {Event} */ event) => {
    const { scrollHeight, scrollTop, clientHeight } = control(event);
    isAtEnd = scrollHeight - scrollTop - clientHeight < 8;
  };
  const after = (/** @type {HTMLElement} */ element, /** @type {boolean} */ isNew) => {
    if (isNew) isAtEnd = true;
    if (isNew || isFollowing) element.scrollTop = element.scrollHeight;
  };
  return h("pre.code.log", { key, tabindex: 0, onscroll, after }, text.replace(COLOURS, ""));
}
