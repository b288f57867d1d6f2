// Line drawings on a grid of 16.

import { h } from "../core/dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5z";
const PATHS = {
  good: `${RING}M5.5 8.2l1.8 1.8l3.2-3.7`,
  bad: `${RING}M6 6l4 4M10 6l-4 4`,
  unknown: `${RING}M6.3 6.4a1.7 1.7 0 1 1 2.5 1.5c-.5.3-.8.6-.8 1.1M8 11.2v.1`,
  info: `${RING}M8 7.5v3.5M8 5.1v.1`,
  paused: `${RING}M6.5 6v4M9.5 6v4`,
  ahead: `${RING}M8 11v-5.7M5.7 7.5l2.3-2.3l2.3 2.3`,
  missing: `${RING}M5.5 8h5`,
  pending: RING,
  busy: "M8 1.75a6.25 6.25 0 1 1-6.25 6.25M2.6 4.9v0M4.9 2.6v0",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  check: "M3 8.5l3.2 3.2l6.8-7.4",
  anchor: "M8 1.5a1.6 1.6 0 1 0 .01 0M8 4.7v9.5M5.5 7.2h5M2.6 9.4a5.45 5.45 0 0 0 10.8 0",
  apps: "M2.5 2.5h4.2v4.2h-4.2zM9.3 2.5h4.2v4.2h-4.2zM2.5 9.3h4.2v4.2h-4.2zM9.3 9.3h4.2v4.2h-4.2z",
  hold: "M8 1.7l5.3 2v4c0 3.2-2.2 5.4-5.3 6.6c-3.1-1.2-5.3-3.4-5.3-6.6v-4zM8 5.2v3M8 10.5v.1",
  drift: "M1.5 8h3l2-5l3 10l2-5h3",
  sets: "M8 2l6 3l-6 3l-6-3zM2 8l6 3l6-3M2 11l6 3l6-3",
  machines: "M2 2.5h12v4.5h-12zM2 9h12v4.5h-12zM4.5 4.75h.1M4.5 11.25h.1",
  plugins: "M6 1.7v3M10 1.7v3M3.7 4.7h8.6v2.5a4.3 4.3 0 0 1-8.6 0zM8 11.5v3",
  git: "M4.5 2v8.5M4.5 10.5a1.8 1.8 0 1 0 .01 0M11.5 2.5a1.8 1.8 0 1 0 .01 0M11.5 6.2c0 3-7 1-7 4",
  sync: "M2.5 7a5.6 5.6 0 0 1 10.3-2M13.2 2v3.2h-3.2M13.5 9a5.6 5.6 0 0 1-10.3 2M2.8 14v-3.2h3.2",
  refresh: "M13.5 8.5a5.5 5.5 0 1 1-.9-3.5M13.2 2v3.3h-3.3",
  back: "M5.5 3l-3 3l3 3M2.5 6h7a3.5 3.5 0 0 1 0 7h-3",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M4.5 3l8 5l-8 5z",
  stop: "M4 4h8v8h-8z",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  search: "M7 2.5a4.5 4.5 0 1 0 .01 0M10.3 10.3l3.5 3.5",
  right: "M6 4l4 4l-4 4",
  down: "M4 6l4 4l4-4",
  arrow: "M3 8h10M9.5 4.5l3.5 3.5l-3.5 3.5",
  close: "M4 4l8 8M12 4l-8 8",
  unfold: "M5 5.5l3-3l3 3M5 10.5l3 3l3-3",
  eye: "M1.5 8c3-6 10-6 13 0c-3 6-10 6-13 0zM8 6.2a1.8 1.8 0 1 0 .01 0",
  sun: "M8 5.3a2.7 2.7 0 1 0 .01 0M8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  moon: "M13.5 9.5a5.8 5.8 0 1 1-7-7a5 5 0 0 0 7 7z",
  keys: "M1.5 4h13v8h-13zM4.3 6.7h.1M8 6.7h.1M11.6 6.7h.1M5.5 9.5h5",
  leave: "M6.5 2.5h-4v11h4M6.5 8h7M11 5.3l2.7 2.7l-2.7 2.7",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: PATHS[name] }));
}
