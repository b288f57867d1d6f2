// The repositories that apps read, and how the last look at each went.

/** @import { Remote } from "../core/remote.js" */
/** @import { Repository } from "../wire.js" */
import { h } from "../core/dom.js";
import { count, matcher, sentence } from "../core/format.js";
import { every, load } from "../core/remote.js";
import { address, param } from "../core/router.js";
import { empty, firstOf, heading, loaded, outside, searchBox, table, tableRow, when } from "../ui/parts.js";
import { stated } from "../ui/status.js";

export function repositoriesView() {
  /** @type {Remote<Repository[]>} */
  const remote = load("/api/v1/repositories", every(5));
  const list = (/** @type {Repository[]} */ all) => {
    if (!all.length) return empty("git", "No repositories", "Those that applications read are listed here.");
    const matches = matcher(param("q"));
    const found = all.filter((it) => matches(it.url.toLowerCase())).sort((a, b) => Number(!a.error) - Number(!b.error));
    const { shown, more } = firstOf("repositories", found);
    const columns = ["Repository", "State", "Used by", "Last checked"];
    return [h("div.toolbar", searchBox("Search repositories")), table(columns, shown.map(line)), more];
  };
  return [heading("Repositories", "What applications read, and how the last look at each went."), loaded(remote, list)];
}

/** @param {Repository} repository */
function line({ url, project, apps, checkedAt, error }) {
  const fine = checkedAt ? stated("good", "good", "Reachable") : stated("plain", "pending", "Not checked");
  return tableRow(
    `${project} ${url}`,
    [outside(url), project && h("span.faint", ` for the project ${project}`)],
    error ? [stated("bad", "bad", "Failing"), h("div.faint", sentence(error))] : fine,
    h("a.whole", { href: address("/", { q: url }) }, count(apps, "application")),
    when(checkedAt),
  );
}
