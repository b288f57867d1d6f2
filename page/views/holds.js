// Deletions and changes that wait for a person.

/** @import { Child } from "../core/dom.js" */
/** @import { Remote } from "../core/remote.js" */
/** @import { Content } from "../ui/dialog.js" */
/** @import { Held, HeldChange, Hold } from "../wire.js" */
import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, keyText, sentence } from "../core/format.js";
import { live } from "../core/live.js";
import { load } from "../core/remote.js";
import { address, appAddress } from "../core/router.js";
import { openDialog } from "../ui/dialog.js";
import { button, empty, firstOf, heading, ITEM, loaded, notice, objectName, when } from "../ui/parts.js";
import { tag } from "../ui/status.js";

const PREVIEWED = 5;

/** @returns {Remote<Held[]>} */
const holds = () => load("/api/v1/holds", live.holdsVersion);

/** The summaries cannot tell this, since a set's hold is in none of them. */
export function heldCount() {
  return live.version ? (holds().data?.length ?? 0) : 0;
}

export function holdsView() {
  const list = (/** @type {Held[]} */ all) => {
    const { shown, more } = firstOf("holds", all);
    return all.length
      ? [shown.map(card), more]
      : empty("good", "Nothing is held", "No deletion or change waits for a person.");
  };
  return [
    heading("Held changes", "What looks like an accident waits here until a person confirms it."),
    loaded(holds(), list),
  ];
}

/** @param {Held} held */
function card(held) {
  const href = held.kind === "app" ? appAddress(held.id) : address("/sets", { q: held.id });
  const head = h(
    "div.card-head",
    h("h2", h("a", { href }, held.id)),
    tag("plain", held.kind === "app" ? "Application" : "Set"),
  );
  const objects = held.hold?.objects ?? [];
  const lines = objects
    .slice(0, PREVIEWED)
    .map(({ object, reason }) => h("li", objectName(object), h("span.note", reason)));
  const rest = objects.length > PREVIEWED && h("li.faint", `and ${objects.length - PREVIEWED} more`);
  const preview = lines.length > 0 && h("ul.lines", lines, rest);
  return h("section.card.held", { key: `${held.kind} ${held.id}`, ...ITEM }, head, holdNotices(held, preview));
}

/** @param {Held} held @param {Child} [preview] What follows the notice of deletions. */
export function holdNotices(held, preview) {
  const { hold, heldChanges } = held;
  const opener = (/** @type {() => void} */ open) => button("Review…", open);
  const deletions = (/** @type {Hold} */ hold) => {
    const reasons = [...new Set(hold.objects.map((it) => it.reason))];
    const why =
      !preview && (reasons.length === 1 ? `${sentence(reasons.join())}. ` : `For ${reasons.length} reasons. `);
    const title = `The deletion of ${count(hold.objects.length, "object")} is held.`;
    return notice(
      "warn",
      "hold",
      title,
      [why, since(hold.since)],
      opener(() => openDeletions(held, hold)),
    );
  };
  return [
    hold && [deletions(hold), preview],
    heldChanges.map((change) => {
      const title = `A change to ${change.object.kind} ${change.object.name} is held.`;
      return notice(
        "warn",
        "hold",
        title,
        [`${sentence(change.reason)}. `, since(change.since)],
        opener(() => openChange(held, change)),
      );
    }),
  ];
}

/** @param {string} time */
const since = (time) => h("span.faint", "Held ", when(time), ".");

/** The id is that of the hold on show, so the daemon refuses if more has joined it. @param {Held} held @param {string} hold */
const confirm = ({ kind, id }, hold) => post(`/api/v1/${kind}s/${encodeURIComponent(id)}/confirm`, { hold });

/** Whoever may not confirm can still read it all. @param {Held} held @param {Content} content */
function review({ canConfirm }, content) {
  const body = [notice("plain", "info", "You cannot confirm this here."), content.body];
  openDialog(() => (canConfirm ? content : { title: content.title, body }));
}

/** @param {Held} held @param {Hold} hold */
function openDeletions(held, hold) {
  const objects = count(hold.objects.length, "object");
  const groups = [...Map.groupBy(hold.objects, (it) => it.reason)].map(([reason, all]) => [
    h("p.reason", `Why held: ${reason}`),
    h(
      "ul.objects",
      ...all.map(({ object }) => h("li", { key: keyText(object) }, tag("bad", "Delete"), objectName(object))),
    ),
  ]);
  review(held, {
    title: `Delete ${objects} of ${held.id}?`,
    body: [
      h("p", "These go, with all that they own or contain. This cannot be undone. To keep one, put it back in git."),
      groups,
    ],
    action: { label: `Delete ${objects}`, isDestructive: true, send: () => confirm(held, hold.id) },
  });
}

/** @param {Held} held @param {HeldChange} change */
function openChange(held, change) {
  review(held, {
    title: `Allow this change in ${held.id}?`,
    body: [
      notice("warn", "warning", objectName(change.object), h("p", sentence(change.reason))),
      h(
        "p",
        "This lifts the hold once, for this manifest and this harm. An app that is not automated then needs a sync.",
      ),
    ],
    action: { label: "Allow the change", isDestructive: true, send: () => confirm(held, change.id) },
  });
}
