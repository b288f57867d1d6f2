// Changes that were made in the cluster and not in git, as a timeline.

/** @import { Remote } from "../core/remote.js" */
/** @import { Drift } from "../wire.js" */
import { h } from "../core/dom.js";
import { keyText, matcher, number, span } from "../core/format.js";
import { live } from "../core/live.js";
import { load } from "../core/remote.js";
import { appAddress, param } from "../core/router.js";
import { icon } from "../ui/icons.js";
import { empty, filter, firstOf, heading, ITEM, loaded, objectName, searchBox } from "../ui/parts.js";
import { look, mark, tag } from "../ui/status.js";

const days = new Intl.DateTimeFormat(undefined, { dateStyle: "full" });
const hours = new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" });

export function driftView() {
  /** @type {Remote<Drift[]>} */
  const remote = load("/api/v1/drift", live.version);
  return [
    heading("Drift", "Changes that were made in the cluster and not in git, newest first."),
    loaded(remote, timeline),
  ];
}

/** @param {Drift[]} records Newest first. */
export function timeline(records) {
  if (!records.length) return empty("good", "No drift", "No change behind git's back has been seen.");
  const matches = matcher(param("q"));
  const found = records.filter(
    (it) =>
      [it.state, ""].includes(param("state")) &&
      matches([it.app, keyText(it.object), it.field, it.manager].join(" ").toLowerCase()),
  );
  const { shown, more } = firstOf("drift", found);
  const open = found.filter((it) => it.state === "Open").length;
  return [
    h(
      "div.toolbar",
      searchBox("Search objects, fields, managers…"),
      filter("state", "State", ["Open", "Healed", "Resolved"]),
      h("span.tally", `${number(open)} open of ${number(found.length)}`),
    ),
    [...Map.groupBy(shown, (it) => days.format(Date.parse(it.time)))].map(([day, all]) =>
      h("section", { key: day }, h("h2.day", day), h("ol.card.timeline", all.map(entry))),
    ),
    !found.length && empty("search", "No drift matches"),
    more,
  ];
}

/** @param {Drift} record */
function entry({ app, object, field, wanted, live, manager, class: kind, time, count, state, endedAt }) {
  const lasted = Date.parse(endedAt ?? time) - Date.parse(time);
  const ending = lasted >= 1000 ? `${state} after ${span(lasted)}` : state;
  const value = (/** @type {string} */ title, /** @type {string | undefined} */ text, /** @type {string} */ tone) =>
    h(
      "span.value",
      h("span.faint", title),
      text === undefined ? h("i.faint", "not set") : h("code", { class: tone }, text),
    );
  return h(
    "li",
    { key: `${app} ${keyText(object)} ${field} ${time}`, ...ITEM },
    h("time.faint", { datetime: time, title: time }, hours.format(Date.parse(time))),
    mark(state),
    h(
      "div.story",
      h(
        "div",
        app && [h("a", { href: appAddress(app, "drift") }, h("strong", app)), h("span.faint", " · ")],
        objectName(object),
        h("span.faint", ` · ${kind.toLowerCase()}`, manager && " by "),
        manager,
        count > 1 && h("span.faint", `, ${number(count)} times`),
      ),
      field &&
        h(
          "div.change",
          h("code", field),
          h("span.values", value("git", wanted, ""), icon("arrow"), value("cluster", live, "now")),
        ),
    ),
    tag(look(state).tone, ending),
  );
}
