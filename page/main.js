// Chooses the view for the address, and starts the page.

/** @import { Section } from "./ui/shell.js" */
import { appView } from "./app/view.js";
import { account } from "./core/api.js";
import { h, patch } from "./core/dom.js";
import { follow, live } from "./core/live.js";
import { drawWith, redraw } from "./core/redraw.js";
import { forgetUnused } from "./core/remote.js";
import { followLinks, segments } from "./core/router.js";
import { census } from "./fleet/census.js";
import { fleetView } from "./fleet/view.js";
import { closeDialog, dialogView } from "./ui/dialog.js";
import { listenToKeys } from "./ui/keys.js";
import { empty, loading } from "./ui/parts.js";
import { shell, signedOutView } from "./ui/shell.js";
import { toastView } from "./ui/toast.js";
import { driftView } from "./views/drift.js";
import { heldCount, holdsView } from "./views/holds.js";
import { machinesView } from "./views/machines.js";
import { pluginsView } from "./views/plugins.js";
import { repositoriesView } from "./views/repositories.js";
import { setsView } from "./views/sets.js";

/** Ages move on, and what no event tells of is asked for again. */
const TICK_MS = 1000;

/** @type {Section[]} */
const SECTIONS = [
  { path: "", name: "Applications", shape: "apps", key: "a", view: fleetView, count: () => census().attention },
  { path: "holds", name: "Held changes", shape: "hold", key: "h", view: holdsView, count: heldCount },
  { path: "drift", name: "Drift", shape: "drift", key: "d", view: driftView, count: () => census().drifted },
  { path: "sets", name: "Sets", shape: "sets", key: "s", view: setsView },
  { path: "machines", name: "Machines", shape: "machines", key: "m", view: machinesView },
  { path: "plugins", name: "Plugins", shape: "plugins", key: "p", view: pluginsView },
  { path: "repositories", name: "Repositories", shape: "git", key: "r", view: repositoriesView },
];

function page() {
  if (account.signedOut) return signedOutView(account.signedOut);
  const [first = "", id = "", tab = ""] = segments();
  const section = SECTIONS.find(({ path }) => path === (first === "apps" ? "" : first));
  const title = `${id || section?.name || "Not found"} · Windlass`;
  if (document.title !== title) document.title = title;
  const content = () => {
    if (!live.version) return loading();
    if (id) return appView(id, tab);
    return section?.view() ?? empty("unknown", "There is no such page", h("a", { href: "/" }, "See all applications"));
  };
  return [shell(SECTIONS, section, `${first}/${id}`, content()), dialogView(), toastView()];
}

const root = document.getElementById("root") ?? document.body;
// A dialog is about the view that it was opened on.
addEventListener("popstate", closeDialog);
addEventListener("resize", redraw);
followLinks();
listenToKeys();
drawWith(() => {
  patch(root, page());
  forgetUnused();
});
setInterval(redraw, TICK_MS);
void follow();
