// One application: its state and actions, what needs attention, and the tabs.

/** @import { Child } from "../core/dom.js" */
/** @import { Detail } from "../wire.js" */
/** @import { Remote } from "../core/remote.js" */
import { appPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { cluster, repository, revisions } from "../core/format.js";
import { live, stampOf } from "../core/live.js";
import { load } from "../core/remote.js";
import { address, appAddress } from "../core/router.js";
import { isSyncing } from "../fleet/census.js";
import { empty, facts, loaded, outside, tabs, when } from "../ui/parts.js";
import { status, tag } from "../ui/status.js";
import { timeline } from "../views/drift.js";
import { actions } from "./actions.js";
import { detailsTab, policy } from "./details.js";
import { diffTab } from "./diff.js";
import { eventsOf } from "./events.js";
import { historyTab } from "./history.js";
import { notices } from "./notices.js";
import { resourcesTab } from "./tree.js";
import { wavesTab } from "./waves.js";

/** @type {{path: string, name: string, view: (app: Detail) => Child, count?: (app: Detail) => number}[]} */
const TABS = [
  { path: "", name: "Resources", view: resourcesTab },
  {
    path: "diff",
    name: "Diff",
    view: diffTab,
    count: (app) => (app.application.status?.resources ?? []).filter((it) => it.status === "OutOfSync").length,
  },
  { path: "sync", name: "Sync", view: wavesTab },
  { path: "history", name: "History", view: historyTab },
  {
    path: "drift",
    name: "Drift",
    view: (app) => timeline(app.drift.toSorted((a, b) => Date.parse(b.time) - Date.parse(a.time))),
    count: (app) => app.summary.openDrift,
  },
  { path: "events", name: "Events", view: (app) => eventsOf(app.summary.id) },
  { path: "details", name: "Details", view: detailsTab },
];

/** @param {string} id @param {string} path */
export function appView(id, path) {
  if (!live.apps.has(id)) {
    const back = h("a.button", { href: "/" }, "See all applications");
    return empty(
      "unknown",
      `There is no application ${id}`,
      "It may be deleted, or you may not be permitted to see it.",
      back,
    );
  }
  /** @type {Remote<Detail>} */
  const remote = load(appPath(id), stampOf(id));
  return loaded(remote, (app) => {
    const links = TABS.map((tab, index) => ({
      name: tab.name,
      href: appAddress(id, tab.path),
      isCurrent: tab.path === path,
      count: tab.count?.(app),
      key: String(index + 1),
    }));
    const content = TABS.find((tab) => tab.path === path)?.view(app) ?? empty("unknown", "There is no such tab");
    return [
      header(app),
      h("div.notices", notices(app, path)),
      tabs("Parts of the application", links),
      h("div.tab", { key: path }, content),
    ];
  });
}

/** @param {Detail} app */
function header(app) {
  const { summary } = app;
  const others = (app.application.spec.sources?.length ?? 1) - 1;
  const trail = [
    h("a", { href: "/" }, "Applications"),
    h("a", { href: address("/", { project: summary.project }), title: "Project" }, summary.project),
    summary.set && h("a", { href: address("/sets", { q: summary.set }), title: "Set" }, summary.set),
  ];
  const source = [
    outside(summary.repoURL, repository(summary.repoURL)),
    summary.path && ` / ${summary.path}`,
    others > 0 && h("a", { href: appAddress(summary.id, "details") }, ` and ${others} more`),
  ];
  return h(
    "header.app-head",
    h("nav.trail", { "aria-label": "Breadcrumb" }, trail),
    h(
      "div.app-title",
      h("h1", summary.id),
      status(summary.health),
      status(isSyncing(summary) ? "Syncing" : summary.sync),
      summary.deleting && tag("warn", "Deleting", "trash"),
      h("div.actions", actions(app)),
    ),
    facts([
      ["Source", source],
      ["Revision", [summary.targetRevision || "HEAD", " ", h("code.faint", revisions(summary.revisions))]],
      ["Destination", [cluster(summary.server), summary.destinationNamespace].filter(Boolean).join(" / ")],
      ["Policy", policy(app)],
      ["Last synced", when(summary.syncedAt)],
    ]),
  );
}
