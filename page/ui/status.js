// Each state has a word and a shape as well as a colour.

/** @import { IconName } from "./icons.js" */
import { h } from "../core/dom.js";
import { icon } from "./icons.js";

/** @typedef {"good" | "bad" | "warn" | "busy" | "plain"} Tone */

/** @type {Record<string, [Tone, IconName, string?]>} */
const STATES = {
  Healthy: ["good", "good"],
  Progressing: ["busy", "busy"],
  Degraded: ["bad", "bad"],
  Suspended: ["plain", "paused"],
  Missing: ["warn", "missing"],
  Synced: ["good", "check"],
  OutOfSync: ["warn", "ahead", "Out of sync"],
  Extra: ["warn", "trash", "Not in git"],
  Syncing: ["busy", "sync"],
  Running: ["busy", "busy"],
  Terminating: ["warn", "stop"],
  Succeeded: ["good", "good"],
  Failed: ["bad", "bad"],
  Error: ["bad", "bad"],
  Waiting: ["plain", "pending"],
  Pending: ["plain", "pending"],
  Open: ["warn", "warning"],
  Healed: ["good", "good"],
  Resolved: ["plain", "check"],
  done: ["good", "good", "Done"],
  running: ["busy", "busy", "Running"],
  pending: ["plain", "pending", "Not started"],
  failed: ["bad", "bad", "Failed"],
};

/** @param {string} state */
export function look(state) {
  const [tone, shape, word] = STATES[state] ?? ["plain", "unknown"];
  return { tone, shape, word: word ?? (state || "Unknown") };
}

/** @param {string} state */
export function status(state) {
  const { tone, shape, word } = look(state);
  return stated(tone, shape, word);
}

/** @param {Tone} tone @param {IconName} shape @param {string} word */
export function stated(tone, shape, word) {
  return h("span.status", { class: tone }, icon(shape), h("span", word));
}

/** The shape alone, where there is no room for the word. @param {string} state */
export function mark(state) {
  const { tone, shape, word } = look(state);
  return h("span.status", { class: tone, role: "img", "aria-label": word, title: word }, icon(shape));
}

/** @param {Tone} tone @param {string} text @param {IconName} [shape] */
export function tag(tone, text, shape) {
  return h("span.tag", { class: tone }, shape && icon(shape), text);
}
