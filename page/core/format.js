// Values as people read them.

/** @import { Initiator, Key } from "../wire.js" */

const numbers = new Intl.NumberFormat("en");

/** @param {number} value */
export function number(value) {
  return numbers.format(value);
}

/** @param {number} value @param {string} noun */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number} ms */
export function span(ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 48 * 3600 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}

/** @param {string} time */
export function relative(time) {
  const ms = Date.now() - Date.parse(time);
  if (Math.abs(ms) < 60_000) return "just now";
  return ms > 0 ? `${span(ms)} ago` : `in ${span(-ms)}`;
}

/** Commits and digests are cut short, and versions are not. @param {string[]} all */
export function revisions(all) {
  return all.map((one) => one.replace(/^(?:sha256:)?([0-9a-f]{7})[0-9a-f]{33,}$/, "$1")).join(", ");
}

/** @param {string} server */
export function cluster(server) {
  return server === "https://kubernetes.default.svc" ? "in-cluster" : server.replace(/^https:\/\//, "");
}

/** @param {string} url */
export function repository(url) {
  return url.replace(/^\w+:\/\//, "").replace(/\.git$/, "");
}

/** @param {Initiator | undefined} by */
export function initiator(by) {
  return by?.automated ? "automation" : by?.username || "a person";
}

/** The daemon's messages start in lower case, to follow a colon. @param {string} text */
export function sentence(text) {
  return /^[a-z]+([ ;,]|$)/.test(text) ? text.charAt(0).toUpperCase() + text.slice(1) : text;
}

/** No part of a key can have a slash. @param {Key} key */
export function keyText(key) {
  return [key.group, key.kind, key.namespace, key.name].join("/");
}

/** @param {string} text @returns {Key | undefined} */
export function parseKey(text) {
  const [group, kind, namespace, name] = text.split("/");
  return kind && name ? { group, kind, namespace, name } : undefined;
}

/** Whether `text`, in lower case, has every word of the search. @param {string} search */
export function matcher(search) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return (/** @type {string} */ text) => words.every((word) => text.includes(word));
}

/** @param {string} a @param {string} b */
export function byText(a, b) {
  return a < b ? -1 : Number(a > b);
}
