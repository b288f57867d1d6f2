// The rest of what is known of an application.

/** @import { Child } from "../core/dom.js" */
/** @import { Detail } from "../wire.js" */
import { h } from "../core/dom.js";
import { address } from "../core/router.js";
import { facts, outside } from "../ui/parts.js";

/** @param {Detail} app */
export function policy({ summary, application }) {
  const { prune, selfHeal } = application.spec.syncPolicy?.automated ?? {};
  return summary.automated
    ? ["Automated", prune && "prune", selfHeal && "self-heal"].filter(Boolean).join(", ")
    : "Manual";
}

/** @param {string} title @param {Child} body */
const section = (title, body) => h("section.card.sheet", h("div.card-head", h("h2", title)), body);
/** @param {string[]} [all] */
const codes = (all = []) => all.map((text) => h("div", h("code", text)));

/** @param {Detail} app */
export function detailsTab(app) {
  const { spec, status } = app.application;
  const labels = Object.entries(app.summary.labels).map(([name, value]) => `${name}=${value}`);
  const sources = spec.sources?.length ? spec.sources : spec.source ? [spec.source] : [];
  const about = facts([
    ["Namespace", app.summary.namespace],
    ["Labels", labels.map((q) => h("a.tag.plain", { href: address("/", { q }) }, q))],
    ["Sync options", codes(spec.syncPolicy?.syncOptions)],
    ["Images", codes(status?.summary?.images)],
    ["Addresses", (status?.summary?.externalURLs ?? []).map((url) => h("div", outside(url)))],
    ...(spec.info ?? []).map(({ name, value }) => /** @type {[string, Child]} */ ([name, outside(value)])),
  ]);
  return [
    section("Application", about),
    sources.map((source, index) =>
      section(
        sources.length > 1 ? `Source ${index + 1}` : "Source",
        facts([
          ["Title", source.name],
          ["Repository", outside(source.repoURL)],
          ["Path", source.path],
          ["Chart", source.chart],
          ["Target revision", source.targetRevision || "HEAD"],
          ["Named", source.ref],
          ["Rendered by", app.tools[index]],
        ]),
      ),
    ),
    section("Spec", h("pre.code", { tabindex: 0 }, JSON.stringify(spec, null, 2))),
  ];
}
