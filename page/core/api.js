// Requests to the daemon, and who is signed in.

/** @import { Answer, Key, Session } from "../wire.js" */
import { redraw } from "./redraw.js";
import { address } from "./router.js";

export class Refusal extends Error {
  /** @param {number} status 0 if there was no answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const account = {
  /** @type {Session | null} */
  session: null,
  /** Why, once that is so. */
  signedOut: "",
};

export function isObserving() {
  return account.session?.mode === "observe";
}

/** @param {string} path @param {RequestInit} [options] */
export async function request(path, options) {
  const response = await fetch(path, { signal: AbortSignal.timeout(60_000), ...options }).catch(() => {
    throw new Refusal(0, "Windlass does not answer.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  const message = body.error ?? `Windlass answered with status ${response.status}.`;
  if (response.status === 401) {
    account.signedOut ||= message;
    redraw();
  }
  throw new Refusal(response.status, message);
}

const POST = { method: "POST", headers: { "Content-Type": "application/json" } };

/** @param {string} path @param {object} body @returns {Promise<Answer>} */
export async function post(path, body) {
  return (await request(path, { ...POST, body: JSON.stringify(body) })).json();
}

export async function signOut() {
  await request("/auth/logout", { ...POST, body: "{}" });
  account.signedOut = "You have signed out.";
}

/** @param {string} id @param {string} [part] @param {Key} [key] @param {Record<string, string>} [more] */
export function appPath(id, part = "", key = undefined, more = {}) {
  const object = key && { group: key.group ?? "", kind: key.kind, namespace: key.namespace ?? "", name: key.name };
  return address(`/api/v1/apps/${encodeURIComponent(id)}${part && `/${part}`}`, { ...object, ...more });
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
