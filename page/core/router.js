// The address holds the view, its search and its filters, so that it can be shared and Back works.

import { redrawNow } from "./redraw.js";

/** @typedef {Record<string, string | null>} Query */

export function segments() {
  return location.pathname.split("/").filter(Boolean).map(decode);
}

/** @param {string} text */
function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** @param {string} name */
export function param(name) {
  return new URLSearchParams(location.search).get(name) ?? "";
}

/** `path` with these parameters. An empty one is left out. @param {string} path @param {Query} query */
export function address(path, query) {
  const params = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value) params.set(name, value);
  return params.size ? `${path}?${params}` : path;
}

/** The present address with some parameters changed. @param {Query} changes */
export function here(changes) {
  return address(location.pathname, { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes });
}

/** @param {string} id @param {string} [tab] @param {Query} [query] */
export function appAddress(id, tab = "", query = {}) {
  return address(`/apps/${encodeURIComponent(id)}${tab && `/${tab}`}`, query);
}

/** @param {string} to @param {"push" | "replace"} [how] */
export function go(to, how = "push") {
  if (how === "replace" || to === location.pathname + location.search) history.replaceState(null, "", to);
  else history.pushState(null, "", to);
  redrawNow();
}

export function followLinks() {
  addEventListener("popstate", redrawNow);
  addEventListener("click", (event) => {
    const to = event.target instanceof Element && event.target.closest("a")?.getAttribute("href");
    const isPlain = !(event.metaKey || event.ctrlKey || event.shiftKey || event.altKey || event.defaultPrevented);
    if (!to || !isPlain || !to.startsWith("/") || to.startsWith("/auth/")) return;
    event.preventDefault();
    go(to);
  });
}
