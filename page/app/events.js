// Kubernetes Events, of an object or of the Application itself.

/** @import { Remote } from "../core/remote.js" */
/** @import { Key, KubeEvent } from "../wire.js" */
import { appPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { stampOf } from "../core/live.js";
import { every, load } from "../core/remote.js";
import { empty, loaded, table, tableRow, when } from "../ui/parts.js";
import { stated } from "../ui/status.js";

/** @param {string} id @param {Key} [key] */
export function eventsOf(id, key) {
  /** @type {Remote<KubeEvent[]>} */
  const remote = load(appPath(id, "events", key), `${stampOf(id)} ${every(5)}`);
  return loaded(remote, (events) => {
    const rows = events.map(({ type, reason, message, count, time }) =>
      tableRow(
        `${reason} ${message}`,
        type === "Warning" ? stated("warn", "warning", reason) : stated("plain", "info", reason),
        [message, count > 1 && h("span.faint", ` ×${number(count)}`)],
        when(time),
      ),
    );
    if (!rows.length) return empty("info", "No events", "Kubernetes keeps them for about an hour.");
    return table(["Reason", "Message", "Last seen"], rows);
  });
}
