// The app's objects, and beneath each what it owns. A branch is fetched when it is opened.

/** @import { Child, Props } from "../core/dom.js" */
/** @import { Remote } from "../core/remote.js" */
/** @import { Descendant, Detail, Health, Key, Resource } from "../wire.js" */
import { appPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { byText, count, keyText, matcher, parseKey, span } from "../core/format.js";
import { stampOf } from "../core/live.js";
import { every, load } from "../core/remote.js";
import { go, here, param } from "../core/router.js";
import { icon } from "../ui/icons.js";
import { empty, searchBox } from "../ui/parts.js";
import { Place, rows } from "../ui/rows.js";
import { status, tag } from "../ui/status.js";
import { inspector } from "./inspector.js";

/**
 * @typedef {object} Branch
 * @property {string} id The keys from its root down, since an object can have several owners.
 * @property {Key} key
 * @property {Branch} [parent]
 * @property {number} depth
 * @property {boolean | null} isOpen Null for a leaf.
 * @property {Health | null | undefined} health
 * @property {string} info
 * @property {Resource} [resource] Only a root has one.
 */

const OPENED_FAILURES = 3;
const WORKLOADS = ["Application", "Deployment", "Rollout", "StatefulSet", "DaemonSet", "CronJob", "Job", "Pod"];
const CHILDLESS =
  /^(Pod|ConfigMap|Secret|ServiceAccount|Namespace|Application|NetworkPolicy|(Cluster)?Role(Binding)?)$/;

const place = new Place();
/** What a person has opened or closed, by app and branch. @type {Map<string, boolean>} */
const opened = new Map();

/** @param {Resource} it */
function rank(it) {
  const trouble = it.health?.status === "Degraded" ? 0 : it.status === "OutOfSync" ? 1 : 2;
  return trouble * 2 + Number(!WORKLOADS.includes(it.kind));
}

/** @param {string} app @param {Resource[]} resources */
function branches(app, resources) {
  /** @type {Branch[]} */
  const all = [];
  /** @param {Branch} branch */
  const add = (branch) => {
    all.push(branch);
    if (!branch.isOpen) return;
    // To find what a custom kind owns, the daemon has to list every kind in the namespace.
    const stamp = branch.key.group?.includes(".") ? every(30) : `${stampOf(app)} ${every(5)}`;
    /** @type {Remote<Descendant[]>} */
    const { data, error } = load(appPath(app, "children", branch.key), stamp);
    if (error || !data?.length) branch.info = error?.message ?? (data ? "Owns nothing" : "Loading…");
    for (const [index, { key, health, info, createdAt, leaf }] of (data ?? []).entries()) {
      const id = `${branch.id} ${keyText(key)}`;
      // The newest child opens with its root, which saves a click on the way to the Pods.
      if (index === 0 && branch.depth === 0 && !opened.has(id)) opened.set(id, true);
      const isOpen = leaf ? null : (opened.get(id) ?? false);
      const notes = [...info, createdAt && `${span(Date.now() - Date.parse(createdAt))} old`].filter(Boolean);
      add({ id, key, parent: branch, depth: branch.depth + 1, isOpen, health, info: notes.join(" · ") });
    }
  };
  for (const [index, resource] of resources.entries()) {
    const id = `${app} ${keyText(resource)}`;
    // What is failing comes first, and shows why without a click.
    if (index < OPENED_FAILURES && resource.health?.status === "Degraded" && !opened.has(id)) opened.set(id, true);
    const isLeaf = CHILDLESS.test(resource.kind) || resource.health?.status === "Missing";
    const isOpen = isLeaf ? null : (opened.get(id) ?? false);
    add({ id, key: resource, depth: 0, isOpen, health: resource.health, info: "", resource });
  }
  return all;
}

/** @param {Detail} app */
export function resourcesTab(app) {
  const { id, destinationNamespace } = app.summary;
  const resources = app.application.status?.resources ?? [];
  if (!resources.length) return empty("apps", "No objects", "They are listed here once the sources have rendered.");
  const matches = matcher(param("q"));
  const roots = resources
    .filter((it) => matches(`${keyText(it)} ${it.status} ${it.health?.status ?? ""}`.toLowerCase()))
    .sort((a, b) => rank(a) - rank(b) || byText(a.kind, b.kind) || byText(a.name, b.name));
  const items = branches(id, roots);
  const chosen = parseKey(param("object"));
  const tree = rows({
    place,
    scope: `${id} ${param("q")}`,
    items,
    height: 34,
    props: { class: "tree", role: "tree", "aria-label": "Resources" },
    row: (branch) => row(branch, destinationNamespace),
    open: ({ key }) => go(here({ object: keyText(key) }), chosen ? "replace" : "push"),
    onKey: (key, branch) => {
      const wanted = { ArrowRight: true, l: true, ArrowLeft: false, h: false, " ": !branch.isOpen }[key];
      if (wanted === undefined) return undefined;
      if (branch.isOpen === !wanted) opened.set(branch.id, wanted);
      else return (wanted ? items.find((it) => it.parent === branch) : branch.parent) ?? branch;
      return branch;
    },
  });
  const known = chosen && items.find((it) => keyText(it.key) === keyText(chosen));
  return h(
    "div.split",
    { class: chosen && "inspecting" },
    h(
      "div.card.pane",
      h("div.pane-head", searchBox("Filter objects"), h("span.tally", count(roots.length, "object"))),
      items.length ? tree : empty("search", "No object matches"),
    ),
    chosen && inspector(app, chosen, known?.health),
  );
}

/** @param {Branch} branch @param {string} home The namespace that goes without saying. @returns {[Props, ...Child[]]} */
function row({ id, key, depth, isOpen, health, info, resource }, home) {
  const label = `${isOpen ? "Close" : "Open"} ${key.kind} ${key.name}`;
  const toggle = { type: "button", tabindex: -1, "aria-label": label, onclick: () => opened.set(id, !isOpen) };
  const note = health?.status !== "Healthy" && health?.message ? health.message : info;
  const sync = resource?.requiresPruning ? "Extra" : resource?.status;
  return [
    {
      role: "treeitem",
      "aria-level": depth + 1,
      "aria-expanded": isOpen,
      "aria-selected": keyText(key) === param("object"),
    },
    h(
      "div.branch",
      { title: `${key.kind} ${key.name}` },
      Array.from({ length: depth }, () => h("span.guide")),
      isOpen === null ? h("span.twist") : h("button.twist", toggle, icon(isOpen ? "down" : "right")),
      h("span.kind", key.kind),
      h("span.name", key.namespace && key.namespace !== home && h("span.faint", `${key.namespace}/`), key.name),
      resource?.hook && tag("plain", "Hook"),
      h("span.note", { title: note }, note),
    ),
    h("div", health?.status && status(health.status)),
    h("div.sync", sync && status(sync)),
  ];
}
