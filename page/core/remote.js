// What views read from the daemon. A view asks as it draws, so only what is on show is fetched.

import { messageOf, Refusal, request } from "./api.js";
import { redraw } from "./redraw.js";

/** @template T @typedef {{data?: T, error?: Refusal}} Remote */
/** @typedef {Remote<unknown> & {stamp?: string, isResting: boolean, usedAt: number}} Entry */

const KEPT_MS = 30_000;
const RETRY_MS = 3000;
const LEAST_REST_MS = 250;

/** @type {Map<string, Entry>} */
const entries = new Map();
let round = 0;

/**
 * The last answer for `path`, which stays on show while a newer one is on its way.
 * @template T
 * @param {string} path
 * @param {string | number} stamp It is fetched again when this changes.
 * @param {"json" | "text"} [form]
 * @returns {Remote<T>}
 */
export function load(path, stamp, form = "json") {
  const entry = entries.get(path) ?? { isResting: false, usedAt: 0 };
  entries.set(path, entry);
  entry.usedAt = Date.now();
  const wanted = `${round} ${stamp}`;
  if (!entry.isResting && (entry.stamp !== wanted || entry.error)) {
    entry.stamp = wanted;
    void fill(entry, path, form);
  }
  return /** @type {Remote<T>} */ (entry);
}

/** @param {Entry} entry @param {string} path @param {"json" | "text"} form */
async function fill(entry, path, form) {
  const start = performance.now();
  entry.isResting = true;
  try {
    entry.data = await (await request(path))[form]();
    entry.error = undefined;
  } catch (error) {
    entry.error = error instanceof Refusal ? error : new Refusal(0, messageOf(error));
    if (entry.error.status === 403 || entry.error.status === 404) entry.data = undefined;
  }
  redraw();
  // The slower an answer, the longer the rest, so that open pages cannot keep a busy daemon busy.
  const rest = entry.error ? RETRY_MS : Math.max(LEAST_REST_MS, Math.min(RETRY_MS, 3 * (performance.now() - start)));
  setTimeout(() => {
    entry.isResting = false;
    redraw();
  }, rest);
}

/** A stamp for what no event tells of. @param {number} seconds */
export function every(seconds) {
  return Math.floor(Date.now() / 1000 / seconds);
}

export function reloadAll() {
  round += 1;
  redraw();
}

export function forgetUnused() {
  for (const [path, entry] of entries) if (Date.now() - entry.usedAt > KEPT_MS) entries.delete(path);
}
