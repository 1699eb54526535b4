// The way in, by pairing or signing in, and what each tap does.

import { keepSubscription, subscribe, unsubscribe } from "./alerts.js";
import { clearNotices, tell, tellFailure } from "./notices.js";
import { create, signIn } from "./passkey.js";
import { arrive, go, leave, redraw } from "./screen.js";
import { Refusal, dropSession, get, hasSession, post, sleep } from "./server.js";
import { openSheet } from "./sheets.js";

const byId = (id) => document.getElementById(id);

function showDoor(step) {
  leave();
  document.title = "Signoff";
  byId("door").dataset.step = step;
  byId("other-browser").hidden = step === "elsewhere" || "PublicKeyCredential" in window;
}

function enter() {
  if (location.pathname === "/pair") history.replaceState(null, "", "/");
  arrive();
  keepSubscription().catch((error) => {
    const isConnectionsFault = error instanceof TypeError || error.isSignedOut; // which the screen says
    if (!isConnectionsFault) tell(`Alerts may have stopped. ${error.message} ${error.hint ?? ""}`, "warn");
  });
}

function signOut() {
  dropSession();
  showDoor("sign-in");
}

async function pair() {
  let code;
  try {
    code = await create(location.hash.slice(1));
  } catch (error) {
    if (error.name !== "InvalidStateError") throw error;
    showDoor("sign-in");
    return tell("This device has a paired passkey already. Sign in with it.", "warn");
  }
  showDoor("code");
  byId("code").textContent = `${code.slice(0, 3)} ${code.slice(3)}`;
  try {
    while (!(await isConfirmed())) await sleep(500);
  } catch (error) {
    signOut();
    throw error;
  }
  enter();
  tell("Paired. To get alerts, tap the phone at the top.");
}

async function isConfirmed() {
  try {
    return (await get("/pair/state")).is_paired;
  } catch (error) {
    if (error instanceof Refusal) throw error;
    return false;
  }
}

/** Runs once at a time, and says why if it fails. */
async function run(button, work) {
  button.disabled = true;
  clearNotices();
  try {
    await work();
  } catch (error) {
    tellFailure(error);
    if (error.name === "NotAllowedError") byId("other-browser").hidden = false; // all that an app's browser says
  }
  button.disabled = false;
}

const DOES = {
  pair,
  "sign-in": () => signIn().then(enter),
  "sign-out": () => post("/sign-out").then(signOut),
  "copy-link": () => navigator.clipboard.writeText(location.href).then(() => tell("Copied.")),
  subscribe: () => subscribe().then(redraw),
  unsubscribe: () => unsubscribe().then(redraw),
};

document.addEventListener("click", (event) => {
  const target = event.target.closest("#screen a, button");
  if (target?.dataset.sheet) openSheet(target.dataset.sheet);
  else if (target?.dataset.does) run(target, DOES[target.dataset.does]);
  else if (target?.href) {
    event.preventDefault();
    clearNotices();
    go(target.href, { replace: target.href === location.href });
  }
});

document.addEventListener("signed-out", ({ detail: refusal }) => {
  signOut();
  if (refusal.code === "credential_invalid") tell("This phone is not paired, or was revoked.", "bad");
});
navigator.serviceWorker?.addEventListener("message", ({ data }) => {
  if (document.body.dataset.state === "door") history.replaceState(null, "", data.url);
  else go(data.url);
});

function start() {
  if (location.origin !== document.body.dataset.origin) {
    byId("own-address").href = document.body.dataset.origin + location.pathname + location.hash;
    showDoor("elsewhere");
  } else if (location.pathname === "/pair" && location.hash) showDoor("pair");
  else if (hasSession()) enter();
  else showDoor("sign-in");
}

addEventListener("hashchange", start);
start();
