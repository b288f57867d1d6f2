// Sorts the fleet into groups, and picks the apps that the address asks for. Each result is kept until its inputs change.

/** @import { Summary } from "../wire.js" */
import { byText, cluster, matcher } from "../core/format.js";
import { live } from "../core/live.js";
import { param } from "../core/router.js";

/** @param {Summary} app */
export const isSyncing = (app) => ["Requested", "Running", "Terminating"].includes(app.operation ?? "");
/** @param {Summary} app */
export const hasFailed = (app) => app.operation === "Failed" || app.operation === "Error";

/** @satisfies {Record<string, (app: Summary) => boolean>} */
const GROUPS = {
  attention: (app) => urgency(app) < CALM,
  failing: (app) => app.health === "Degraded" || hasFailed(app) || Boolean(app.problem),
  held: (app) => app.held > 0,
  disagreeing: (app) => app.disagreements > 0,
  drifted: (app) => app.openDrift > 0,
  outOfSync: (app) => app.sync === "OutOfSync",
  intending: (app) => app.intentions > 0,
  progressing: (app) => isSyncing(app) || app.health === "Progressing",
  paused: (app) => app.paused,
};

/** @typedef {keyof typeof GROUPS} Group */

/** From this urgency on, nobody has to act. */
const CALM = 5;

/** Lowest first. @param {Summary} app @returns {number} */
function urgency(app) {
  if (GROUPS.failing(app)) return 0;
  if (GROUPS.held(app)) return 1;
  if (GROUPS.disagreeing(app)) return 2;
  if (GROUPS.drifted(app)) return 3;
  if (!isSyncing(app) && (GROUPS.outOfSync(app) || app.health === "Missing")) return 4;
  if (GROUPS.progressing(app) || app.deleting) return CALM;
  return app.paused || app.health !== "Healthy" || app.sync !== "Synced" ? CALM + 1 : CALM + 2;
}

/** @satisfies {Record<string, (app: Summary) => string>} */
const FACETS = {
  project: (app) => app.project,
  cluster: (app) => cluster(app.server),
  set: (app) => app.set ?? "",
  health: (app) => app.health,
  sync: (app) => app.sync,
};

/** @typedef {keyof typeof FACETS} Facet */

/** @type {Record<string, (app: Summary) => string | number>} */
const ORDERS = {
  name: (app) => app.id,
  destination: (app) => `${cluster(app.server)} ${app.destinationNamespace}`,
  synced: (app) => -Date.parse(app.syncedAt ?? "") || 0,
};

/** @type {WeakMap<Summary, string>} */
const texts = new WeakMap();

/** @param {Summary} app */
function searchText(app) {
  let text = texts.get(app);
  if (text === undefined) {
    const labels = Object.entries(app.labels).map(([name, value]) => `${name}=${value}`);
    const source = [app.repoURL, app.path, app.targetRevision, ...app.revisions];
    const place = [app.project, app.set, cluster(app.server), app.destinationNamespace];
    text = [app.id, ...place, ...source, ...labels, app.problem].join(" ").toLowerCase();
    texts.set(app, text);
  }
  return text;
}

/** @template T @param {() => string} inputs @param {() => T} compute */
function kept(inputs, compute) {
  /** @type {{inputs: string, value: T} | undefined} */
  let last;
  return () => {
    const now = `${live.version} ${inputs()}`;
    if (last?.inputs !== now) last = { inputs: now, value: compute() };
    return last.value;
  };
}

/** @param {Summary[]} apps */
function countGroups(apps) {
  const counts = Object.entries(GROUPS).map(([name, has]) => [name, apps.reduce((n, app) => n + Number(has(app)), 0)]);
  return /** @type {Record<Group, number>} */ (Object.fromEntries(counts));
}

const sorted = kept(
  () => param("sort"),
  () => {
    const order = Object.hasOwn(ORDERS, param("sort")) ? ORDERS[param("sort")] : undefined;
    const ranked = Array.from(live.apps.values(), (app) => ({ app, rank: (order ?? urgency)(app) }));
    ranked.sort((a, b) => (a.rank === b.rank ? byText(a.app.id, b.app.id) : a.rank < b.rank ? -1 : 1));
    return ranked.map(({ app }) => app);
  },
);

/** How many apps of the whole fleet are in each group. */
export const census = kept(
  () => "",
  () => countGroups([...live.apps.values()]),
);

/** The values that each filter can take. */
export const choices = kept(
  () => "",
  () => {
    const values = (/** @type {(app: Summary) => string} */ of) =>
      [...new Set(sorted().map(of))].filter(Boolean).sort();
    const all = Object.entries(FACETS).map(([name, of]) => [name, values(of)]);
    return /** @type {Record<Facet, string[]>} */ (Object.fromEntries(all));
  },
);

/** The counts follow the search and the filters, so a click on one gives that many rows. */
export const selection = kept(
  () => location.search,
  () => {
    let apps = sorted();
    for (const [name, of] of Object.entries(FACETS)) {
      const wanted = param(name);
      if (wanted) apps = apps.filter((app) => of(app) === wanted);
    }
    const matches = matcher(param("q"));
    if (param("q")) apps = apps.filter((app) => matches(searchText(app)));
    const group = Object.entries(GROUPS).find(([name]) => name === param("show"))?.[1];
    return { total: apps.length, counts: countGroups(apps), apps: group ? apps.filter(group) : apps };
  },
);
