// Calls to the server, and the session that they carry.

const SESSION = "session";

/** The server said no, and why. */
export class Refusal extends Error {
  constructor({ error, hint, code, status }) {
    super(error);
    Object.assign(this, { hint, code, isSignedOut: status === 401 });
  }
}

export const hasSession = () => localStorage.getItem(SESSION) !== null;
export const keepSession = (token) => localStorage.setItem(SESSION, token);
export const dropSession = () => localStorage.removeItem(SESSION);

/** Throws a Refusal, or any other error if no answer came from Signoff. */
async function call(path, options, timeoutMs) {
  const headers = { "Signoff-Session": localStorage.getItem(SESSION) ?? "", "Content-Type": "application/json" };
  const reply = await fetch(path, { ...options, headers, signal: AbortSignal.timeout(timeoutMs) });
  if (!reply.headers.has("Signoff-Page")) throw new Error("Something else answered.");
  if (!reply.ok) throw new Refusal(await reply.json());
  return reply.headers.get("Content-Type").startsWith("text/html") ? reply.text() : reply.json();
}

export const get = (path, timeoutMs = 30_000) => call(path, {}, timeoutMs);
export const post = (path, body = {}) => call(path, { method: "POST", body: JSON.stringify(body) }, 60_000);

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// By hand, since the browser's own helpers need Safari 18.4 or Chrome 129.
export const toBytes = (text) =>
  Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (char) => char.charCodeAt(0));
export const toText = (bytes) =>
  btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
