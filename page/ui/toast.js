// A short word on how an action went.

/** @import { Answer } from "../wire.js" */
import { messageOf, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { redraw } from "../core/redraw.js";
import { reloadAll } from "../core/remote.js";
import { icon } from "./icons.js";
import { iconButton } from "./parts.js";

const SHOWN_MS = 6000;

/** @type {{tone: "good" | "warning" | "bad", text: string} | null} */
let current = null;

/** All but good news stays until it is dismissed. @param {"good" | "warning" | "bad"} tone @param {string} text */
export function say(tone, text) {
  const toast = { tone, text };
  current = toast;
  if (tone === "good") setTimeout(() => current === toast && dismiss(), SHOWN_MS);
  redraw();
}

/** @param {Answer} answer */
export function report({ message, warning }) {
  if (warning) say("warning", `${message}. ${sentence(warning)}`);
  else say("good", message);
}

function dismiss() {
  current = null;
  redraw();
}

/** For an action that needs no dialog. @param {string} path @param {object} body */
export function act(path, body) {
  post(path, body)
    .then(report)
    .catch((error) => say("bad", messageOf(error)))
    .finally(reloadAll);
}

export function toastView() {
  const content = current && [icon(current.tone), h("span", sentence(current.text))];
  const toast = content && h("div.toast", { class: current?.tone }, content, iconButton("close", "Dismiss", dismiss));
  return h("div.toasts", { role: "status" }, toast);
}
