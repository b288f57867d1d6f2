// One object of the tree: its manifest, its events and its logs.

/** @import { Remote } from "../core/remote.js" */
/** @import { Detail, Health, Key, LiveObject } from "../wire.js" */
import { appPath, isObserving } from "../core/api.js";
import { h } from "../core/dom.js";
import { keyText, sentence } from "../core/format.js";
import { live, stampOf } from "../core/live.js";
import { every, load } from "../core/remote.js";
import { appAddress, go, here, param } from "../core/router.js";
import { isSyncing } from "../fleet/census.js";
import { button, empty, iconButton, loaded, objectName, tabs } from "../ui/parts.js";
import { status } from "../ui/status.js";
import { needs } from "./actions.js";
import { eventsOf } from "./events.js";
import { logsOf } from "./logs.js";
import { openSync } from "./sync.js";

/** A longer manifest is plain text, which costs nothing to draw. */
const MOST_COLOURED_LINES = 1500;

/** @param {Detail} app @param {Key} key @param {Health | null | undefined} health */
export function inspector(app, key, health) {
  const { id } = app.summary;
  const panes = key.kind === "Pod" && !key.group ? ["Manifest", "Events", "Logs"] : ["Manifest", "Events"];
  const pane = panes.find((name) => name.toLowerCase() === param("pane")) ?? "Manifest";
  const links = panes.map((name) => ({ name, href: here({ pane: name.toLowerCase() }), isCurrent: name === pane }));
  const differs = app.application.status?.resources?.some(
    (it) => keyText(it) === keyText(key) && it.status === "OutOfSync",
  );
  const child =
    key.kind === "Application" && [`${key.namespace}/${key.name}`, key.name].find((it) => live.apps.has(it));
  const close = () => {
    go(here({ object: null, pane: null }));
    /** @type {HTMLElement | null} */ (document.querySelector(".tree"))?.focus();
  };
  const content = () => {
    if (pane === "Events") return eventsOf(id, key);
    if (health?.status === "Missing")
      return empty("missing", "It is not in the cluster", "The diff shows what git has.");
    /** @type {Remote<LiveObject>} */
    const object = load(appPath(id, "object", key), `${stampOf(id)} ${every(5)}`);
    return loaded(object, ({ yaml, containers }) => (pane === "Logs" ? logsOf(app, key, containers) : manifest(yaml)));
  };
  const canSync = differs && !isObserving() && !isSyncing(app.summary);
  return h(
    "section.card.pane.inspector",
    { key: keyText(key), after: reveal, "aria-label": `${key.kind} ${key.name}` },
    h(
      "div.pane-head",
      h("h2", objectName(key)),
      child && h("a.button", { href: appAddress(child) }, "Open"),
      differs && h("a.button", { href: appAddress(id, "diff", { q: keyText(key) }) }, "Diff"),
      canSync && button("Sync this", () => openSync(app, key), needs(app.can.sync)),
      iconButton("close", "Close", close, { "data-key": "Escape" }),
    ),
    health?.message && h("p.health", status(health.status ?? ""), " · ", sentence(health.message)),
    tabs("Parts of the object", links),
    h("div.pane-body", { key: pane }, content()),
  );
}

/** In a narrow window it opens below the tree, out of sight. @param {HTMLElement} element @param {boolean} isNew */
function reveal(element, isNew) {
  if (isNew) element.scrollIntoView({ block: "nearest" });
}

/** @param {string} yaml */
function manifest(yaml) {
  const lines = yaml.split("\n");
  const coloured = (/** @type {string} */ line) => {
    const [, indent, name, rest] = /^([ -]*)([\w./-]+)(:(?: .*)?)$/.exec(line) ?? [];
    return h("span", { key: name }, name ? [indent, h("span.yaml-key", name), rest] : line, "\n");
  };
  return h("pre.code", { tabindex: 0 }, lines.length > MOST_COLOURED_LINES ? yaml : lines.map(coloured));
}
