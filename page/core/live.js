// Every app's summary, kept up to date by the daemon's stream of events.

/** @import { Changes, Summary } from "../wire.js" */
import { account, messageOf, request } from "./api.js";
import { redraw } from "./redraw.js";
import { reloadAll } from "./remote.js";

/** The daemon sends at least a comment every 15 s. */
const SILENCE_MS = 45_000;
const LONGEST_RETRY_MS = 8000;
const HIDDEN_MS = 3000;

export const live = {
  /** @type {Map<string, Summary>} */
  apps: new Map(),
  /** Grows with each event, and is 0 before the first. */
  version: 0,
  /** Grows only with the events that may be about a hold. */
  holdsVersion: 0,
  /** @type {{since: string, reason: string} | null} */
  cut: null,
};

/** @type {Map<string, number>} */
const changedAt = new Map();

/** Changes whenever anything of this app does. @param {string} id */
export function stampOf(id) {
  return changedAt.get(id) ?? 0;
}

export async function follow() {
  let retry = 0;
  while (!account.signedOut) {
    while (document.hidden) await new Promise((wake) => addEventListener("visibilitychange", wake, { once: true }));
    const version = live.version;
    const reason = await listen().catch(messageOf);
    if (document.hidden && version !== live.version) continue;
    live.cut = { since: live.cut?.since ?? new Date().toISOString(), reason };
    redraw();
    retry = version === live.version ? Math.min(LONGEST_RETRY_MS, retry * 2 + 500) : 500;
    await new Promise((wake) => setTimeout(wake, retry));
  }
}

/** Returns why the stream ended. EventSource would hide both a refusal's status and a stream's silence. */
async function listen() {
  account.session = await (await request("/api/v1/session")).json();
  const stop = new AbortController();
  let [heardAt, seenAt] = [Date.now(), Date.now()];
  const watch = setInterval(() => {
    if (!document.hidden) seenAt = Date.now();
    // A browser opens only six connections to a host, so hidden tabs must give theirs up.
    if (Date.now() - heardAt > SILENCE_MS || Date.now() - seenAt > HIDDEN_MS || account.signedOut) stop.abort();
  }, 1000);
  try {
    const { body } = await request("/api/v1/events", { signal: stop.signal });
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    const take = parser();
    for (;;) {
      const chunk = await reader?.read().catch(() => undefined);
      if (chunk?.value === undefined) return "The connection was lost.";
      heardAt = Date.now();
      take(chunk.value);
    }
  } finally {
    clearInterval(watch);
    stop.abort();
  }
}

function parser() {
  let [rest, name, data] = ["", "", ""];
  return (/** @type {string} */ chunk) => {
    const lines = chunk.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("event:")) name = line.slice("event:".length).trim();
      else if (line.startsWith("data:")) data += line.slice("data:".length);
      else if (line === "") {
        if (name === "apps") replaceAll(JSON.parse(data));
        if (name === "changes") applyChanges(JSON.parse(data));
        [name, data] = ["", ""];
      }
    }
  };
}

/** @param {Summary[]} apps */
function replaceAll(apps) {
  live.apps = new Map(apps.map((app) => [app.id, app]));
  live.version += 1;
  live.cut = null;
  changedAt.clear();
  reloadAll();
}

/** @param {Changes} changes */
function applyChanges({ apps, gone, sets }) {
  const ids = [...gone, ...apps.map((app) => app.id)];
  live.version += 1;
  if (sets.length || apps.some((app) => app.held) || ids.some((id) => live.apps.get(id)?.held)) live.holdsVersion += 1;
  for (const id of gone) live.apps.delete(id);
  for (const app of apps) live.apps.set(app.id, app);
  for (const id of ids) changedAt.set(id, live.version);
  redraw();
}
