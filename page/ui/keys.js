// The keyboard. A control with `data-key` is clicked by that key, so a key works only where its control is on show.

import { h } from "../core/dom.js";
import { redrawNow } from "../core/redraw.js";
import { go } from "../core/router.js";
import { openDialog } from "./dialog.js";

/** @type {Record<string, [string, string][]>} */
const HELP = {
  Anywhere: [
    ["/", "Search"],
    ["j k", "Next and previous row"],
    ["Enter", "Open the row"],
    ["Esc", "Close, or leave the search"],
    ["t", "Light or dark"],
    ["?", "This help"],
  ],
  "In an application": [
    ["1 … 7", "Tabs"],
    ["→ ←", "Open and close a branch"],
    ["s", "Sync…"],
    ["r", "Refresh"],
    ["p", "Pause…"],
  ],
  "Go to": [
    ["g a", "Applications"],
    ["g h", "Held changes"],
    ["g d", "Drift"],
    ["g s", "Sets"],
    ["g m", "Machines"],
    ["g p", "Plugins"],
    ["g r", "Repositories"],
  ],
};

export function openHelp() {
  const keycaps = (/** @type {string} */ keys) => keys.split(" ").map((key) => (key === "…" ? key : h("kbd", key)));
  const groups = Object.entries(HELP).map(([name, all]) =>
    h("section", h("h3", name), h("dl", ...all.map(([keys, what]) => h("div", h("dt", keycaps(keys)), h("dd", what))))),
  );
  openDialog(() => ({ title: "Keyboard", body: h("div.help", groups) }));
}

/** @param {string} selector @returns {HTMLElement[]} */
function all(selector) {
  return [...document.querySelectorAll(selector)].filter((it) => it instanceof HTMLElement);
}

/** @param {number} by */
function step(by) {
  const items = all("[data-rows], [data-item]");
  const at = items.findIndex((item) => item.contains(document.activeElement));
  items[at < 0 ? 0 : at + by]?.focus();
}

function search() {
  if (!all("input[type=search]").length) go("/");
  const [box] = all("input[type=search]");
  box?.focus();
  if (box instanceof HTMLInputElement) box.select();
}

let prefix = "";

/** Returns whether the key was ours. @param {string} key @param {HTMLElement} target */
function press(key, target) {
  if (target.matches("input[type=search]")) {
    if (key === "Escape") target.blur();
    if (key === "ArrowDown" || key === "Enter") step(1);
    return ["Escape", "ArrowDown", "Enter"].includes(key);
  }
  if (target.matches("select, input:not([type=checkbox])")) return false;
  const name = prefix + key;
  prefix = name === "g" ? "g " : "";
  const isOnItem = target.matches("[data-item]");
  if (name === "/") search();
  else if (name === "j" || (isOnItem && name === "ArrowDown")) step(1);
  else if (name === "k" || (isOnItem && name === "ArrowUp")) step(-1);
  else {
    const control = isOnItem && name === "Enter" ? target.querySelector("a, button") : bound(name);
    if (!(control instanceof HTMLElement)) return false;
    control.click();
  }
  return true;
}

/** @param {string} key */
function bound(key) {
  return all("[data-key]").find((control) => control.dataset.key === key);
}

export function listenToKeys() {
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    const isTaken = event.defaultPrevented || event.isComposing || event.ctrlKey || event.metaKey || event.altKey;
    if (isTaken || !(target instanceof HTMLElement) || document.querySelector("dialog")) return;
    if (!press(key, target)) return;
    event.preventDefault();
    redrawNow();
  });
}
