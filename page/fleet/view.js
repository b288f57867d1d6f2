// Every application, with what needs attention first.

/** @import { Child, Props } from "../core/dom.js" */
/** @import { IconName } from "../ui/icons.js" */
/** @import { Tone } from "../ui/status.js" */
/** @import { Summary } from "../wire.js" */
/** @import { Facet, Group } from "./census.js" */
import { isObserving } from "../core/api.js";
import { h } from "../core/dom.js";
import { cluster, count, number, revisions } from "../core/format.js";
import { live } from "../core/live.js";
import { appAddress, go, here, param } from "../core/router.js";
import { icon } from "../ui/icons.js";
import { empty, filter, heading, searchBox, when } from "../ui/parts.js";
import { Place, rows } from "../ui/rows.js";
import { status, tag } from "../ui/status.js";
import { census, choices, hasFailed, isSyncing, selection } from "./census.js";

/** @typedef {[Group | "", string, Tone, IconName]} Tile */

/** @type {[Facet, string][]} */
const FILTERS = [
  ["project", "Project"],
  ["cluster", "Cluster"],
  ["set", "Set"],
  ["health", "Health"],
  ["sync", "Sync"],
];

const place = new Place();

export function fleetView() {
  if (!live.apps.size) {
    const hint = "Apply an Application, or list one in the config file. Only those that you may see are shown.";
    return [heading("Applications", ""), empty("apps", "No applications yet", hint)];
  }
  const { apps } = selection();
  const { attention } = census();
  const verdict = attention ? `${number(attention)} ${attention === 1 ? "needs" : "need"}` : "None needs";
  const filters = FILTERS.filter(([name]) => param(name) || name !== "set" || choices().set.length);
  const isFiltered = ["q", "show", ...FILTERS.map(([name]) => name)].some(param);
  return [
    heading("Applications", `${count(live.apps.size, "application")}. ${verdict} attention.`),
    tiles(),
    h(
      "div.toolbar",
      searchBox("Search names, repositories, labels…"),
      filters.map(([name, label]) => filter(name, label, choices()[name])),
      isFiltered && h("a", { href: "/" }, "Clear"),
      h("span.tally", { role: "status" }, isFiltered && `${number(apps.length)} of ${number(live.apps.size)}`),
    ),
    apps.length ? list(apps) : empty("search", "No application matches", h("a", { href: "/" }, "Clear the filters")),
  ];
}

function tiles() {
  const { total, counts } = selection();
  /** @type {Tile[]} */
  const all = [
    ["", "All", "plain", "apps"],
    ["attention", "Attention", "warn", "warning"],
    ["failing", "Failing", "bad", "bad"],
    isObserving() ? ["disagreeing", "Disagreeing", "warn", "eye"] : ["held", "Held", "warn", "hold"],
    ["drifted", "Drifted", "warn", "drift"],
    ["outOfSync", "Out of sync", "warn", "ahead"],
    ["progressing", "In progress", "busy", "busy"],
    isObserving() ? ["intending", "Would change", "busy", "sync"] : ["paused", "Paused", "plain", "paused"],
  ];
  const links = all.map(([group, label, tone, shape]) => {
    const [value, isChosen] = [group ? counts[group] : total, param("show") === group];
    const props = {
      href: here({ show: isChosen ? null : group }),
      class: value ? tone : "none",
      "aria-current": isChosen,
    };
    return h("a.tile", props, h("span", icon(shape), label), h("b", number(value)));
  });
  return h("nav.tiles", { "aria-label": "Groups" }, links);
}

/** @param {Summary[]} apps */
function list(apps) {
  /** @param {string} name @param {string} label @param {string} [sort] */
  const column = (name, label, sort) => {
    const isSorted = param("sort") === sort;
    const link = sort !== undefined && h("a", { href: here({ sort }) }, label, isSorted && icon("down"));
    return h("div", { class: name, role: "columnheader", "aria-sort": isSorted ? "ascending" : null }, link || label);
  };
  const head = h(
    "div.rows-head",
    { role: "row", "aria-rowindex": 1 },
    column("app", "Name", "name"),
    column("health", "Health"),
    column("sync", "Sync"),
    column("notes", "Attention", ""),
    column("project", "Project"),
    column("destination", "Destination", "destination"),
    column("revision", "Revision"),
    column("synced", "Synced", "synced"),
  );
  const props = { class: "card fleet", role: "grid", "aria-label": "Applications", "aria-rowcount": apps.length + 1 };
  const open = (/** @type {Summary} */ app) => go(appAddress(app.id));
  return rows({ place, scope: location.search, items: apps, height: 36, props, head, row, open });
}

/** @param {Summary} app @param {number} index @returns {[Props, ...Child[]]} */
function row(app, index) {
  /** @param {string} name @param {Child} content @param {string | null} [title] */
  const cell = (name, content, title) => h("div", { class: name, role: "gridcell", title }, content);
  const destination = [cluster(app.server), app.destinationNamespace].filter(Boolean).join(" / ");
  return [
    { role: "row", "aria-rowindex": index + 2 },
    cell("app", h("a", { href: appAddress(app.id), tabindex: -1 }, app.id), app.id),
    cell("health", status(app.health)),
    cell("sync", status(isSyncing(app) ? "Syncing" : app.sync)),
    cell("notes", notes(app), app.problem),
    cell("project", app.project, app.project),
    cell("destination", destination, destination),
    cell("revision", h("code", revisions(app.revisions)), `${app.repoURL} ${app.path}`),
    cell("synced", when(app.syncedAt)),
  ];
}

/** @param {Summary} app */
function notes(app) {
  return [
    app.deleting && tag("warn", "Deleting", "trash"),
    hasFailed(app) && tag("bad", "Sync failed"),
    app.held > 0 && tag("warn", `${number(app.held)} held`, "hold"),
    app.disagreements > 0 && tag("warn", "Disagrees", "eye"),
    app.openDrift > 0 && tag("warn", `${number(app.openDrift)} drifted`, "drift"),
    app.intentions > 0 && tag("busy", "Would change"),
    app.paused && tag("plain", "Paused", "pause"),
    app.problem && h("span.problem", app.problem),
  ];
}
