// What a person has to know about an application before anything else.

/** @import { Detail } from "../wire.js" */
import { h } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { appAddress } from "../core/router.js";
import { hasFailed, isSyncing } from "../fleet/census.js";
import { notice, table, tableRow, when } from "../ui/parts.js";
import { holdNotices } from "../views/holds.js";

/** @param {Detail} app @param {string} tab */
export function notices(app, tab) {
  const { summary, pause, hold, heldChanges, observation } = app;
  const { conditions = [], operationState } = app.application.status ?? {};
  // A hold has a notice of its own, with a button.
  const told = [hold && "DeletionHeldWarning", heldChanges.length && "ChangeHeldWarning", pause && "PausedWarning"];
  const waves = tab !== "sync" && h("a.button", { href: appAddress(summary.id, "sync") }, "See the waves");
  const message = summary.operation === "Requested" ? "It is about to start." : sentence(operationState?.message ?? "");
  return [
    holdNotices({ kind: "app", id: summary.id, hold, heldChanges, canConfirm: app.can.update }),
    isSyncing(summary) && notice("busy", "busy", "Syncing.", message, waves),
    hasFailed(summary) && notice("bad", "bad", "The last sync failed.", message, waves),
    conditions
      .filter(({ type }) => !told.includes(type))
      .map(({ type, message }) => {
        const isError = type.endsWith("Error");
        return notice(isError ? "bad" : "warn", isError ? "bad" : "warning", `${type}:`, sentence(message));
      }),
    pause &&
      notice(
        "plain",
        "paused",
        ["Paused ", when(pause.since), pause.by && ` by ${pause.by}`, "."],
        [
          sentence(pause.reason),
          h("span.faint", pause.until ? [" · resumes ", when(pause.until)] : " · until it is resumed"),
        ],
      ),
    observation && observed(observation, summary.sync !== "Unknown"),
  ];
}

/** @param {NonNullable<Detail["observation"]>} observation @param {boolean} isCompared */
function observed({ intentions, disagreements }, isCompared) {
  const rows = disagreements.map(({ about, ours, theirs }) => tableRow(about, about, ours, theirs));
  return [
    intentions.length > 0 &&
      notice("busy", "eye", "What Windlass would do", h("ul", ...intentions.map((it) => h("li", sentence(it))))),
    rows.length > 0 &&
      notice("warn", "warning", "Where it disagrees with Argo CD", table(["About", "Windlass", "Argo CD"], rows)),
    isCompared &&
      !intentions.length &&
      !rows.length &&
      notice("good", "good", "Windlass would change nothing, and has found no disagreement."),
  ];
}
