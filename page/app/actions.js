// The buttons of an application, and their small dialogs.

/** @import { Detail } from "../wire.js" */
import { appPath, isObserving, post } from "../core/api.js";
import { control, h } from "../core/dom.js";
import { isSyncing } from "../fleet/census.js";
import { openDialog } from "../ui/dialog.js";
import { button } from "../ui/parts.js";
import { act } from "../ui/toast.js";
import { openSync } from "./sync.js";

const LENGTHS = [
  ["", "Until it is resumed"],
  ["30m", "30 minutes"],
  ["2h", "2 hours"],
  ["8h", "8 hours"],
  ["24h", "24 hours"],
];

/** The props of a button that needs a permission. @param {boolean} isPermitted */
export function needs(isPermitted) {
  return isPermitted ? {} : { disabled: true, title: "You are not permitted to do this" };
}

/** @param {Detail} app */
export function actions(app) {
  if (isObserving()) return null;
  const { summary, can } = app;
  const { id } = summary;
  const refresh = (/** @type {boolean} */ hard) => () => act(appPath(id, "refresh"), { hard });
  return [
    button("Refresh", refresh(false), { shape: "refresh", "data-key": "r", title: "Look at git now" }),
    button("Hard refresh", refresh(true), { title: "Also render and compare afresh, past every cache" }),
    app.pause
      ? button("Resume", () => openResume(app), { shape: "play", ...needs(can.update) })
      : button("Pause", () => openPause(id), { shape: "pause", "data-key": "p", ...needs(can.update) }),
    isSyncing(summary)
      ? button("Terminate", () => openTerminate(id), { shape: "stop", ...needs(can.sync) })
      : button("Sync", () => openSync(app), { shape: "sync", class: "primary", "data-key": "s", ...needs(can.sync) }),
  ];
}

/** @param {string} id */
function openPause(id) {
  const form = { reason: "", for: "" };
  const bind = (/** @type {"reason" | "for"} */ name) => ({
    name,
    oninput: (/** @type {Event} */ event) => {
      form[name] = control(event).value;
    },
  });
  const options = LENGTHS.map(([value, label]) => h("option", { value }, label));
  openDialog(() => ({
    title: `Pause ${id}`,
    body: [
      h("p", "It is still compared with git, and is neither synced nor healed by itself. A sync by hand still works."),
      h(
        "label.field",
        "Why, for those who come upon it",
        h("input", { ...bind("reason"), required: true, autocomplete: "off" }),
      ),
      h("label.field", "For how long", h("select", bind("for"), options)),
    ],
    action: {
      label: "Pause",
      send: () => post(appPath(id, "pause"), { reason: form.reason, for: form.for || undefined }),
    },
  }));
}

/** Resuming can undo a rollback at once, so it asks. @param {Detail} app */
function openResume({ summary, pause, application }) {
  const prunes = application.spec.syncPolicy?.automated?.prune;
  const effect = summary.automated
    ? `It follows git again, and may sync at once${prunes ? ", deleting what git no longer has" : ""}.`
    : "It has no automated sync of its own.";
  openDialog(() => ({
    title: `Resume ${summary.id}`,
    body: [h("p", "It was paused because: ", h("strong", pause?.reason)), h("p", effect)],
    action: { label: "Resume", send: () => post(appPath(summary.id, "resume"), {}) },
  }));
}

/** @param {string} id */
function openTerminate(id) {
  openDialog(() => ({
    title: `Terminate the sync of ${id}`,
    body: h("p", "What it has applied stays, and later waves do not start. Hooks that still run are deleted."),
    action: { label: "Terminate", isDestructive: true, send: () => post(appPath(id, "terminate"), {}) },
  }));
}
