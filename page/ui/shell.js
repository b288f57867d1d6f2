// What surrounds every view: the navigation, and banners for what is true of the whole page.

/** @import { Child } from "../core/dom.js" */
/** @import { IconName } from "./icons.js" */
import { account, isObserving, messageOf, signOut } from "../core/api.js";
import { h } from "../core/dom.js";
import { number, sentence } from "../core/format.js";
import { live } from "../core/live.js";
import { redraw } from "../core/redraw.js";
import { address } from "../core/router.js";
import { isDark, toggleTheme } from "../core/theme.js";
import { icon } from "./icons.js";
import { openHelp } from "./keys.js";
import { button, iconButton, notice } from "./parts.js";
import { say } from "./toast.js";

/** @typedef {{path: string, name: string, shape: IconName, key: string, view: () => Child, count?: () => number}} Section */

// Drawn here, because whoever is signed out can fetch no image.
const logo = () => h("span.logo", icon("anchor"));

/** @param {Section[]} sections @param {Section | undefined} current @param {string} key @param {Child} content */
export function shell(sections, current, key, content) {
  const links = sections.map((section) => {
    const count = section.count?.() ?? 0;
    const isCurrent = section === current ? "page" : null;
    return h(
      "a",
      { href: `/${section.path}`, title: section.name, "aria-current": isCurrent, "data-key": `g ${section.key}` },
      icon(section.shape),
      h("span.label", section.name),
      count > 0 && h("span.count", { title: `${number(count)} to look at` }, number(count)),
    );
  });
  // The focus goes to a new view, unless a person has put it somewhere that is still there.
  const after = (/** @type {HTMLElement} */ main, /** @type {boolean} */ isNew) =>
    isNew && document.activeElement === document.body && main.focus();
  return h(
    "div.shell",
    button("Skip to the content", () => document.querySelector("main")?.focus(), { class: "skip" }),
    h(
      "aside.side",
      h("a.brand", { href: "/" }, logo(), "Windlass"),
      h("nav", { "aria-label": "Views" }, links),
      foot(),
    ),
    h("div.stage", h("div.banners", { role: "status" }, banners()), h("main", { key, tabindex: -1, after }, content)),
  );
}

function foot() {
  const { session } = account;
  const [tone, word] = live.cut ? ["bad", "Offline"] : live.version ? ["good", "Live"] : ["plain", "Connecting"];
  const leave = () => signOut().then(redraw, (error) => say("bad", messageOf(error)));
  return h(
    "footer",
    session &&
      h(
        "p.who",
        session.user && h("span", session.user),
        h("span.faint", `${session.namespace} · v${session.version}`),
      ),
    h(
      "div.tools",
      h("span.link-state", { class: tone }, word),
      iconButton(isDark() ? "sun" : "moon", isDark() ? "Light theme" : "Dark theme", toggleTheme, { "data-key": "t" }),
      iconButton("keys", "Keyboard help", openHelp, { "data-key": "?" }),
      session?.canSignOut && iconButton("leave", "Sign out", leave),
    ),
  );
}

function banners() {
  const { cut, version } = live;
  const age = cut && version > 0 && ` What you see is from ${new Date(cut.since).toLocaleTimeString()}.`;
  const observing =
    "Windlass writes nothing to the cluster. It shows what it would do, and where it disagrees with Argo CD.";
  return [
    cut && notice("bad", "warning", "Not connected; trying again.", [sentence(cut.reason), age]),
    isObserving() && notice("busy", "eye", "Observe mode.", observing),
  ];
}

/** @param {string} message */
export function signedOutView(message) {
  const href = address("/auth/login", { next: location.pathname + location.search });
  const action = h("a.button.primary", { href }, "Sign in");
  return h("main.gate", h("div.card", logo(), h("h1", "Sign in to Windlass"), h("p", sentence(message)), action));
}
