// The dialog before a sync. It shows the app as it was when the dialog opened, so the list cannot change under a click.

/** @import { Detail, Key, Resource } from "../wire.js" */
import { appPath, post, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, keyText, revisions } from "../core/format.js";
import { appAddress, go } from "../core/router.js";
import { checkbox, openDialog } from "../ui/dialog.js";
import { firstOf, notice, objectName } from "../ui/parts.js";
import { tag } from "../ui/status.js";

/** @param {Detail} app @param {Key} [only] */
function pending(app, only) {
  const isMeant = (/** @type {Resource} */ it) => !it.hook && (!only || keyText(it) === keyText(only));
  const all = (app.application.status?.resources ?? []).filter(isMeant);
  return {
    changed: all.filter((it) => it.status === "OutOfSync" && !it.requiresPruning),
    extra: all.filter((it) => it.requiresPruning),
  };
}

/** @param {Detail} app @param {Key} [only] Syncs this object alone. */
export function openSync(app, only) {
  const { id } = app.summary;
  const { changed, extra } = pending(app, only);
  const held = new Set(app.hold?.objects.map((it) => keyText(it.object)));
  const going = extra.filter((it) => !held.has(keyText(it)));
  const form = { prune: false, dryRun: false, force: false };
  const send = async () => {
    const isDestructive = (form.prune || form.force) && !form.dryRun;
    if (isDestructive) await ensureUnchanged(app, only);
    // Pinned, so that a commit that lands meanwhile cannot add to what goes.
    const pinned = isDestructive ? app.summary.revisions : undefined;
    const answer = await post(appPath(id, "sync"), { ...form, revisions: pinned, resources: only && [only] });
    go(appAddress(id, "sync"));
    return answer;
  };
  openDialog(() => {
    const update = form.force ? tag("bad", "Update or replace") : tag("busy", "Update");
    const removal = form.prune ? tag("bad", "Delete") : tag("plain", "Keep");
    // Whatever may be deleted is listed in full.
    const { shown, more } = form.force ? { shown: changed, more: null } : firstOf("sync", changed);
    const lines = [
      ...extra.map((it) => h("li", held.has(keyText(it)) ? tag("warn", "Held") : removal, objectName(it))),
      ...shown.map((it) => h("li", it.health?.status === "Missing" ? tag("good", "Create") : update, objectName(it))),
    ];
    const deletes = form.prune ? ` and delete ${count(going.length, "object")}` : "";
    const scope = only ? ". Only this object is synced, and no hook runs." : ".";
    return {
      title: `Sync ${only ? `${only.kind} ${only.name}` : id}`,
      body: [
        h("p", "Bring the cluster to ", h("code", revisions(app.summary.revisions) || "what git has"), scope),
        lines.length
          ? h("ul.objects.bounded", { tabindex: 0 }, lines, more && h("li", more))
          : h("p.faint", "No object is known to differ from git."),
        app.effects.map(({ object, text }) => notice("warn", "warning", objectName(object), text)),
        going.length > 0 &&
          checkbox(form, "prune", "Prune", "Delete what git no longer has. Holds and Prune=false still apply."),
        checkbox(form, "dryRun", "Dry run", "Have the API server check each change, and make none."),
        checkbox(form, "force", "Force", "Delete and make again an object that cannot be changed in place."),
      ],
      action: {
        label: form.dryRun ? "Start the dry run" : `Sync${deletes}`,
        isDestructive: (form.prune || form.force) && !form.dryRun,
        send,
      },
    };
  });
}

/** @param {Detail} seen @param {Key} [only] */
async function ensureUnchanged(seen, only) {
  const outline = (/** @type {Detail} */ app) =>
    JSON.stringify([
      app.application.spec,
      app.summary.revisions,
      app.hold?.id,
      Object.values(pending(app, only)).map((all) => all.map(keyText)),
    ]);
  /** @type {Detail} */
  const now = await (await request(appPath(seen.summary.id))).json();
  // Until a changed spec has been rendered, the list is that of the old one.
  const isCompared = (/** @type {Detail} */ app) =>
    app.application.status?.sync?.comparedTo && app.summary.sync !== "Unknown";
  if (!isCompared(seen) || !isCompared(now)) {
    throw new Error("The application has not been compared with git as it is now, so this list may not be whole.");
  }
  if (outline(now) !== outline(seen)) {
    throw new Error("The application has changed since this list was made. Close this, and look again.");
  }
}
