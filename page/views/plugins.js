// The sidecar plugins that the daemon knows of.

/** @import { Remote } from "../core/remote.js" */
/** @import { Plugin } from "../wire.js" */
import { h } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { every, load } from "../core/remote.js";
import { empty, heading, loaded, table, tableRow } from "../ui/parts.js";
import { stated } from "../ui/status.js";

export function pluginsView() {
  /** @type {Remote<Plugin[]>} */
  const remote = load("/api/v1/plugins", every(5));
  const list = (/** @type {Plugin[]} */ all) => {
    if (!all.length) return empty("plugins", "No plugins", "A sidecar is listed here once its socket appears.");
    const rows = all.toSorted((a, b) => Number(a.registered) - Number(b.registered)).map(line);
    return table(["Plugin", "State", "Discovery", "Reads", "Git credentials"], rows);
  };
  return [heading("Plugins", "Sidecars that render sources."), loaded(remote, list)];
}

/** @param {Plugin} plugin */
function line({ name, registered, discovery, reads, provideGitCreds, message }) {
  const state = registered ? stated("good", "good", "Registered") : stated("bad", "bad", "Not registered");
  return tableRow(
    name,
    h("strong", name),
    [state, message && h("div.faint", sentence(message))],
    discovery,
    reads.length ? reads.map((glob) => h("div", h("code", glob))) : registered && "Everything",
    registered && (provideGitCreds ? "Asks for them" : "No"),
  );
}
