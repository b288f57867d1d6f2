// Each Cluster's Machines beside its Nodes.

/** @import { Remote } from "../core/remote.js" */
/** @import { MachineRow } from "../wire.js" */
import { h } from "../core/dom.js";
import { count, matcher, sentence } from "../core/format.js";
import { every, load } from "../core/remote.js";
import { param } from "../core/router.js";
import { empty, firstOf, heading, loaded, notice, searchBox, table, tableRow } from "../ui/parts.js";
import { stated, status, tag } from "../ui/status.js";

/** @type {Record<string, string>} */
const DRIFT = {
  WrongVersion: "Wrong kubelet version",
  NoNode: "No Node",
  NoMachine: "No Machine",
  Uninitialized: "Not initialized by a cloud controller",
};

/** @param {MachineRow} row */
const isFine = (row) => row.drift?.length === 0 && row.node?.ready !== false && row.health !== "Degraded";

export function machinesView() {
  /** @type {Remote<{rows: MachineRow[], problems: string[], installed: boolean}>} */
  const remote = load("/api/v1/machines", every(10));
  return [
    heading("Machines", "What Cluster API asks for, beside the Nodes that are there."),
    loaded(remote, ({ rows, problems, installed }) => [
      problems.map((text) => notice("warn", "warning", "Not all is known.", sentence(text))),
      rows.length
        ? clusters(rows)
        : empty(
            "machines",
            "No Machines",
            installed ? "No Cluster that you may see has any." : "Cluster API is not installed.",
          ),
    ]),
  ];
}

/** @param {MachineRow[]} rows */
function clusters(rows) {
  const matches = matcher(param("q"));
  const text = (/** @type {MachineRow} */ { namespace, cluster, machine, node }) =>
    [`${namespace}/${cluster}`, machine?.name, machine?.version, node?.name, node?.version].join(" ").toLowerCase();
  const found = rows.filter((row) => matches(text(row))).sort((a, b) => Number(isFine(a)) - Number(isFine(b)));
  const { shown, more } = firstOf("clusters", [...Map.groupBy(found, (row) => `${row.namespace}/${row.cluster}`)], 20);
  const sections = shown.map(([name, all]) => {
    const { shown, more } = firstOf(name, all, 25);
    const [machines, nodes] = [all.filter((it) => it.machine).length, all.filter((it) => it.node).length];
    const about = `${count(machines, "Machine")}, ${all.some((it) => !it.drift) ? "Nodes unknown" : count(nodes, "Node")}`;
    const columns = ["Machine", "Version", "Health", "Node", "Kubelet", "Ready", "Notes"];
    return h(
      "section.machines",
      { key: name },
      h("h2.day", name, h("span.faint", about)),
      table(columns, shown.map(line)),
      more,
    );
  });
  return [h("div.toolbar", searchBox("Search clusters, Machines, Nodes…")), sections, more];
}

/** @param {MachineRow} row */
function line({ machine, health, message, node, drift }) {
  const none = h("span.faint", "—");
  return tableRow(
    `${machine?.name} ${node?.name}`,
    machine?.name ?? none,
    machine?.version ? h("code", machine.version) : none,
    health ? status(health) : none,
    node?.name ?? none,
    node ? h("code", { class: drift?.includes("WrongVersion") && "warn" }, node.version) : none,
    node ? (node.ready ? stated("good", "good", "Ready") : stated("bad", "bad", "Not ready")) : none,
    [
      machine?.deleting && tag("plain", "Deleting"),
      drift?.map((name) => tag("warn", DRIFT[name] ?? name)) ?? tag("plain", "Nodes unknown"),
      h("span.faint", message),
    ],
  );
}
