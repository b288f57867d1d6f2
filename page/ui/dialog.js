// The one modal dialog. The browser traps the focus in it, and gives it back afterwards.

/** @import { Child } from "../core/dom.js" */
/** @import { Answer } from "../wire.js" */
import { messageOf } from "../core/api.js";
import { control, h } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { redrawNow } from "../core/redraw.js";
import { reloadAll } from "../core/remote.js";
import { button, notice } from "./parts.js";
import { report, say } from "./toast.js";

/**
 * @typedef {object} Content
 * @property {string} title
 * @property {Child} body
 * @property {{label: string, isDestructive?: boolean, send: () => Promise<Answer>}} [action]
 */
/** @typedef {{content: () => Content, isSending: boolean, error: string}} Dialog */

/** @type {Dialog | null} */
let current = null;

/** @param {() => Content} content */
export function openDialog(content) {
  current = { content, isSending: false, error: "" };
  redrawNow();
}

export function closeDialog() {
  document.querySelector("dialog")?.close();
  current = null;
  redrawNow();
}

/** @param {Dialog} dialog @param {() => Promise<Answer>} send */
async function submit(dialog, send) {
  if (dialog.isSending) return;
  Object.assign(dialog, { isSending: true, error: "" });
  try {
    report(await send());
    if (current === dialog) closeDialog();
  } catch (error) {
    dialog.error = messageOf(error);
    if (current !== dialog) say("bad", dialog.error);
  }
  dialog.isSending = false;
  reloadAll();
}

export function dialogView() {
  const dialog = current;
  if (!dialog) return null;
  const { title, body, action } = dialog.content();
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    if (action) void submit(dialog, action.send);
  };
  const tone = action?.isDestructive ? "danger" : "primary";
  const footer = h(
    "footer.actions",
    // A stray Enter must not delete anything.
    button(action ? "Cancel" : "Close", closeDialog, { autofocus: !action || action.isDestructive }),
    action && h("button.button", { type: "submit", class: tone, "aria-disabled": dialog.isSending }, action.label),
  );
  const error = h("div", { role: "alert" }, dialog.error && notice("bad", "bad", "Not done.", sentence(dialog.error)));
  const props = {
    "aria-labelledby": "dialog-title",
    after: (/** @type {HTMLDialogElement} */ element, /** @type {boolean} */ isNew) => isNew && element.showModal(),
    oncancel: closeDialog,
  };
  const form = h(
    "form",
    { onsubmit },
    h("h2", { id: "dialog-title" }, title),
    h("div.dialog-body", body),
    error,
    footer,
  );
  return h("dialog", props, form);
}

/** @template {string} K @param {Record<K, boolean>} state @param {K} name @param {string} label @param {string} [hint] */
export function checkbox(state, name, label, hint) {
  const onchange = (/** @type {Event} */ event) => {
    state[name] = control(event).checked;
    redrawNow();
  };
  const input = h("input", { type: "checkbox", name, checked: state[name], onchange });
  return h("label.check", input, h("span", label, hint && h("small", hint)));
}
