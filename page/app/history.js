// Past syncs, and the way back to one.

/** @import { Deployed, Detail } from "../wire.js" */
import { appPath, isObserving, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { initiator, repository, revisions } from "../core/format.js";
import { appAddress, go } from "../core/router.js";
import { openDialog } from "../ui/dialog.js";
import { button, empty, facts, table, tableRow, when } from "../ui/parts.js";
import { tag } from "../ui/status.js";
import { needs } from "./actions.js";

/** @param {Deployed} entry */
const revisionOf = (entry) => h("code", revisions(entry.revisions ?? [entry.revision ?? ""]));

/** @param {Deployed} entry */
function sourcesOf(entry) {
  const all = entry.sources ?? (entry.source ? [entry.source] : []);
  return all.map((it) => h("div", [repository(it.repoURL), it.chart ?? it.path].filter(Boolean).join(" / ")));
}

/** @param {Detail} app */
export function historyTab(app) {
  const history = app.application.status?.history?.toReversed() ?? [];
  if (!history.length) return empty("back", "No history yet", "Each whole sync that succeeds is listed here.");
  const rows = history.map((entry, index) => {
    const props = { shape: /** @type {const} */ ("back"), class: "small", ...needs(app.can.rollback) };
    const back = !isObserving() && button("Roll back", () => openRollback(app.summary.id, entry), props);
    const cells = [revisionOf(entry), sourcesOf(entry), when(entry.deployedAt), initiator(entry.initiatedBy)];
    return tableRow(entry.id, `#${entry.id}`, ...cells, index ? back : tag("good", "Latest"));
  });
  return table(["Sync", "Revision", "Source", "Deployed", "By", "Action"], rows);
}

/** It never prunes, because we could not list beforehand what would go. @param {string} id @param {Deployed} entry */
function openRollback(id, entry) {
  const send = async () => {
    const answer = await post(appPath(id, "rollback"), { id: entry.id, prune: false });
    go(appAddress(id, "sync"));
    return answer;
  };
  openDialog(() => ({
    title: `Roll ${id} back to sync #${entry.id}`,
    body: [
      facts([
        ["Revision", revisionOf(entry)],
        ["Deployed", when(entry.deployedAt)],
        ["Source", sourcesOf(entry)],
      ]),
      h("p", "The app is paused first, so that automation does not undo this. Resume it once git is fixed."),
      h("p", "Nothing is pruned: objects that were added since then stay."),
    ],
    action: { label: "Pause and roll back", isDestructive: true, send },
  }));
}
