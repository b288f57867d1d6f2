// ApplicationSets, and how far each rollout has come.

/** @import { Remote } from "../core/remote.js" */
/** @import { AppSet, Step } from "../wire.js" */
import { h } from "../core/dom.js";
import { byText, count, matcher, sentence } from "../core/format.js";
import { live } from "../core/live.js";
import { load } from "../core/remote.js";
import { address, appAddress, param } from "../core/router.js";
import { empty, firstOf, heading, ITEM, loaded, notice, searchBox } from "../ui/parts.js";
import { look, mark, stated } from "../ui/status.js";
import { holdNotices } from "./holds.js";

/** @param {AppSet} set @param {string} type */
const condition = (set, type) => set.conditions.find((it) => it.type === type);
/** @param {AppSet} set */
const errorOf = (set) => set.conditions.find((it) => it.type === "ErrorOccurred" && it.status === "True");
/** @param {AppSet} set */
const isUnfinished = (set) => set.steps.some((step) => step.apps.some((app) => app.status !== "Healthy"));
/** @param {AppSet} set */
const urgency = (set) => (errorOf(set) ? 0 : set.hold || set.intentions?.length ? 1 : isUnfinished(set) ? 2 : 3);

export function setsView() {
  /** @type {Remote<AppSet[]>} */
  const remote = load("/api/v1/sets", live.version);
  const list = (/** @type {AppSet[]} */ all) => {
    if (!all.length) return empty("sets", "No ApplicationSets", "Only those that you may see are shown.");
    const matches = matcher(param("q"));
    const found = all.filter((set) => matches(set.id)).sort((a, b) => urgency(a) - urgency(b) || byText(a.id, b.id));
    const { shown, more } = firstOf("sets", found, 50);
    return [
      h("div.toolbar", searchBox("Search sets"), h("span.tally", count(found.length, "set"))),
      shown.map(card),
      more,
    ];
  };
  return [heading("Sets", "ApplicationSets, and how far each rollout has come."), loaded(remote, list)];
}

/** @param {AppSet} set */
function verdict(set) {
  if (errorOf(set)) return stated("bad", "bad", "Error");
  if (set.hold) return stated("warn", "hold", "Held");
  if (condition(set, "RolloutProgressing")?.status === "True") return stated("busy", "busy", "Rolling out");
  if (isUnfinished(set)) return stated("warn", "paused", "Halted");
  return set.conditions.length ? stated("good", "good", "Up to date") : stated("plain", "unknown", "Unknown");
}

/** @param {AppSet} set */
function card(set) {
  const { id, hold, canConfirm, steps } = set;
  const [error, rollout] = [errorOf(set), condition(set, "RolloutProgressing")];
  const apps = h("a.tally", { href: address("/", { set: id }) }, count(set.apps, "application"));
  return h(
    "section.card.held",
    { key: id, ...ITEM },
    h(
      "div.card-head",
      h("h2", id),
      verdict(set),
      steps.length > 0 && h("span.faint", sentence(rollout?.message ?? "")),
      apps,
    ),
    error && notice("bad", "bad", "It cannot be brought up to date.", sentence(error.message)),
    holdNotices({ kind: "set", id, hold, heldChanges: [], canConfirm }),
    set.intentions?.map((text) => notice("busy", "eye", "What Windlass would do:", text)),
    steps.length > 0 && h("ol.steps", ...steps.map((step) => stepView(id, step))),
  );
}

/** @param {string} set @param {Step} step */
function stepView(set, { step, apps }) {
  const stateOf = (/** @type {Step["apps"][number]} */ app) =>
    app.status === "Progressing" && live.apps.get(app.id)?.health === "Degraded" ? "Degraded" : app.status;
  const done = apps.filter((app) => app.status === "Healthy").length;
  const sorted = apps.toSorted((a, b) => Number(a.status === "Healthy") - Number(b.status === "Healthy"));
  const { shown, more } = firstOf(`${set} ${step}`, sorted, 8);
  const lines = shown.map((app) =>
    h(
      "li",
      { key: app.id, title: app.message },
      mark(stateOf(app)),
      h("a.quiet", { href: appAddress(app.id) }, app.id),
      h("span.tally", stateOf(app)),
    ),
  );
  return h(
    "li",
    h("h3", step > 0 ? `Step ${step}` : "In no step", h("span.tally", `${done} of ${apps.length}`)),
    h(
      "div.meter",
      { "aria-hidden": true },
      ...apps.slice(0, 40).map((app) => h("span", { class: look(stateOf(app)).tone })),
    ),
    h("ul", lines),
    more,
  );
}
