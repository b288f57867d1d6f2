// The running sync, or the last, wave by wave.

/** @import { Remote } from "../core/remote.js" */
/** @import { Detail, Progress, Wave } from "../wire.js" */
import { appPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, initiator, keyText, revisions, sentence, span } from "../core/format.js";
import { stampOf } from "../core/live.js";
import { load } from "../core/remote.js";
import { appAddress } from "../core/router.js";
import { empty, firstOf, ITEM, loaded, objectName, when } from "../ui/parts.js";
import { look, mark, status, tag } from "../ui/status.js";

const URGENCY = ["failed", "running", "pending", "done"];

/** @param {Detail} app */
export function wavesTab(app) {
  const { id } = app.summary;
  /** @type {Remote<Progress | null>} */
  const remote = load(appPath(id, "progress"), stampOf(id));
  return loaded(remote, (sync) => {
    if (!sync) return empty("sync", "It has not been synced yet", "A sync is shown here as it runs, wave by wave.");
    return [outline(sync), h("ol.flow", ...sync.waves.map((wave) => waveView(id, wave)))];
  });
}

/** @param {Progress} sync */
function outline(sync) {
  const took = span((sync.finishedAt ? Date.parse(sync.finishedAt) : Date.now()) - Date.parse(sync.startedAt));
  const story = [
    h("code", revisions(sync.revisions)),
    [` · started by ${initiator(sync.initiatedBy)} `, when(sync.startedAt)],
    sync.finishedAt ? ` · took ${took}` : ` · ${took} so far`,
    sync.retryCount > 0 && ` · retry ${sync.retryCount}`,
  ];
  return h(
    "div.card.outline",
    h("div.outline-head", status(sync.phase), sync.dryRun && tag("plain", "Dry run"), h("span.faint", story)),
    // The notice above the tabs has the message of a sync that runs or has failed.
    sync.phase === "Succeeded" && h("p", sentence(sync.message)),
    h("div.meter", { "aria-hidden": true }, ...sync.waves.map((wave) => h("span", { class: look(wave.state).tone }))),
  );
}

/** @param {string} app @param {Wave} wave */
function waveView(app, { phase, wave, state, objects }) {
  const name = phase === "Sync" ? `Wave ${wave}` : `${phase}${wave ? `, wave ${wave}` : ""}`;
  const sorted = objects.toSorted((a, b) => URGENCY.indexOf(a.state) - URGENCY.indexOf(b.state));
  const { shown, more } = firstOf(name, sorted, 12);
  const lines = shown.map(({ key, hook, state, message, health }) => {
    return h(
      "li",
      { key: keyText(key) },
      mark(state),
      h("a.quiet", { href: appAddress(app, "", { object: keyText(key) }) }, objectName(key)),
      hook && tag("plain", "Hook"),
      h("span.note", message),
      health && state !== "pending" && status(health),
    );
  });
  const done = objects.filter((it) => it.state === "done").length;
  const head = h(
    "div.card-head",
    h("h2", name),
    h("span.faint", look(state).word),
    h("span.tally", `${done} of ${count(objects.length, "object")}`),
  );
  return h("li", { key: name, class: state, ...ITEM }, mark(state), h("div.card", head, h("ul.lines", lines), more));
}
