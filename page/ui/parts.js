// The small pieces that views share.

/** @import { Child, Props } from "../core/dom.js" */
/** @import { Remote } from "../core/remote.js" */
/** @import { Key } from "../wire.js" */
/** @import { IconName } from "./icons.js" */
/** @import { Tone } from "./status.js" */
import { control, h } from "../core/dom.js";
import { number, relative, sentence } from "../core/format.js";
import { go, here, param } from "../core/router.js";
import { icon } from "./icons.js";

/** @param {string} label @param {() => void} onclick @param {Props & {shape?: IconName}} [more] */
export function button(label, onclick, { shape, ...props } = {}) {
  return h("button.button", { type: "button", onclick, ...props }, shape && icon(shape), label);
}

/** @param {IconName} shape @param {string} label @param {() => void} onclick @param {Props} [props] */
export function iconButton(shape, label, onclick, props = {}) {
  return h("button.icon-button", { type: "button", "aria-label": label, title: label, onclick, ...props }, icon(shape));
}

/** A link if `url` is http(s), and otherwise text. @param {string} url @param {string} [text] */
export function outside(url, text = url) {
  const isWeb = /^https?:\/\/\S+$/i.test(url);
  return isWeb ? h("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, text) : h("span", text);
}

/** @param {string | null | undefined} time */
export function when(time) {
  return time ? h("time", { datetime: time, title: time }, relative(time)) : h("span.faint", "never");
}

/** @param {Key} key */
export function objectName(key) {
  const place = key.namespace && h("span.faint", `${key.namespace}/`);
  return h("span.object", h("span.kind", key.kind), " ", place, h("span.name", key.name));
}

/** @param {Tone} tone @param {IconName} shape @param {Child} title @param {Child} [body] @param {Child} [actions] */
export function notice(tone, shape, title, body, actions) {
  const text = h("div.notice-text", h("strong", title), " ", body);
  return h("div.notice", { class: tone }, icon(shape), text, actions && h("div.actions", actions));
}

/** @param {IconName} shape @param {string} title @param {Child} [hint] @param {Child} [action] */
export function empty(shape, title, hint, action) {
  return h("div.empty", icon(shape), h("h2", title), hint && h("p", hint), action);
}

export function loading() {
  return h("div.loading", { role: "status" }, icon("busy"), "Loading…");
}

/** @template T @param {Remote<T>} remote @param {(data: T) => Child} view @returns {Child} */
export function loaded({ data, error }, view) {
  if (data === undefined) return error ? empty("warning", "This cannot be shown", sentence(error.message)) : loading();
  // With no answer at all, the banner for a lost connection says the same.
  const isStale = error !== undefined && error.status !== 0;
  return [isStale && notice("warn", "warning", "This may be out of date.", sentence(error.message)), view(data)];
}

/** @param {string} title @param {Child} about @param {Child} [tools] */
export function heading(title, about, tools) {
  return h("header.heading", h("div", h("h1", title), h("p", about)), tools);
}

/** It keeps its text in `?q=`. One search makes one step in the history. @param {string} label */
export function searchBox(label) {
  const oninput = (/** @type {Event} */ event) => {
    const q = control(event).value;
    go(here({ q }), q && param("q") ? "replace" : "push");
  };
  const props = { type: "search", placeholder: label, "aria-label": label, autocomplete: "off", spellcheck: "false" };
  return h("label.search", icon("search"), h("input", { ...props, value: param("q"), oninput }), h("kbd", "/"));
}

/** A filter that is kept in the address. @param {string} name @param {string} label @param {string[]} choices */
export function filter(name, label, choices) {
  const value = param(name);
  const onchange = (/** @type {Event} */ event) => go(here({ [name]: control(event).value }));
  const all = value && !choices.includes(value) ? [value, ...choices] : choices;
  const options = all.map((choice) => h("option", { key: choice, value: choice }, choice));
  const props = { name, "aria-label": label, class: value && "chosen", value, onchange };
  return h("select", props, h("option", { value: "" }, label), options);
}

/** @param {string} label @param {{name: string, href: string, isCurrent: boolean, count?: number, key?: string}[]} all */
export function tabs(label, all) {
  const links = all.map(({ name, href, isCurrent, count, key }) => {
    const props = { key: name, href, "aria-current": isCurrent ? "page" : null, "data-key": key };
    return h("a", props, name, count ? h("span.count", number(count)) : null);
  });
  return h("nav.tabs", { "aria-label": label }, links);
}

/** @param {string[]} columns @param {Child} rows */
export function table(columns, rows) {
  const head = columns.map((name) => h("th", { scope: "col" }, name));
  return h("div.card.scrolls", h("table", h("thead", h("tr", head)), h("tbody", rows)));
}

/** @param {string | number} key @param {Child[]} cells */
export function tableRow(key, ...cells) {
  return h("tr", { key, ...ITEM }, ...cells.map((cell) => h("td", cell)));
}

/** The props of something that `j` and `k` stop at. */
export const ITEM = { "data-item": true, tabindex: -1 };

/** @param {[string, Child][]} pairs Those without a value are left out. */
export function facts(pairs) {
  const shown = pairs.filter(([, value]) => (Array.isArray(value) ? value.length : value));
  return h("dl.facts", ...shown.map(([name, value]) => h("div", { key: name }, h("dt", name), h("dd", value))));
}

/** @type {Map<string, number>} */
const lengths = new Map();

/** The start of a long list, and a button for more. @template T @param {string} name @param {T[]} all */
export function firstOf(name, all, step = 100) {
  const key = `${location.pathname} ${name}`;
  const length = lengths.get(key) ?? step;
  const label = `Show more (${number(all.length - length)} left)`;
  const more = all.length > length && button(label, () => lengths.set(key, length * 2), { class: "more" });
  return { shown: all.slice(0, length), more };
}
