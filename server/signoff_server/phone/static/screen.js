// Keeps the screen current, or says that it is not. The server draws it; this only asks and patches.

import { patch } from "./patch.js";
import { Refusal, get, sleep } from "./server.js";
import { holdTaps, holdTapsIfMoved } from "./taps.js";

const SILENCE_MS = 4500; // the server answers /news within two seconds
const OLD_MS = 6000;
const SOON_MS = 60_000;

const screen = document.getElementById("screen");
const announcer = document.getElementById("announcer");
let visit = null; // of the address on screen; null while signed out
let clockAheadMs = 0;
let drawnAt = 0;

/** One of loading, live, slow, offline and door. The style sheet shows figures only if it is live or slow. */
export function setState(state) {
  if (document.body.dataset.state === state) return;
  document.body.dataset.state = state;
  announcer.textContent = ""; // a screen reader could still find it, once it is old or nobody is signed in
  document.dispatchEvent(new Event("state"));
}

export function go(address, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  arrive();
}

/** Shows the browser's address. */
export function arrive() {
  const isFollowing = visit !== null;
  visit = { isNew: true, isDrawing: false, isBehind: false };
  document.dispatchEvent(new Event("leave"));
  setState("loading");
  redraw();
  if (!isFollowing) follow();
}

export function leave() {
  visit = null;
  screen.replaceChildren();
  setState("door");
}

/** One drawing at a time. What is asked for meanwhile follows it. */
export async function redraw() {
  const mine = visit;
  if (!mine) return;
  mine.isBehind = true;
  if (mine.isDrawing) return;
  mine.isDrawing = true;
  while (mine.isBehind && mine === visit) {
    mine.isBehind = false;
    const query = new URLSearchParams(location.search);
    if (mine.isNew) query.set("first", "");
    const askedAt = Date.now();
    try {
      const html = await get(`/screens${location.pathname}?${query}`);
      if (mine === visit) draw(html, askedAt);
    } catch (error) {
      if (mine === visit) fail(error);
    }
    await pace(askedAt, Number(document.getElementById("main")?.dataset.gapMs ?? 0));
  }
  mine.isDrawing = false;
}

/** Spares the server a busy journal's every entry, and adds no wait to a call that was slow by itself. */
const pace = (askedAt, gapMs) => sleep(Math.min(askedAt + gapMs - Date.now(), gapMs));

function draw(html, askedAt) {
  const wanted = Object.assign(document.createElement("template"), { innerHTML: html }).content;
  const waitedBefore = waitingCount();
  const wasShown = ["live", "slow"].includes(document.body.dataset.state);
  holdTapsIfMoved(screen, () => patch(screen, wanted));
  drawnAt = askedAt;
  setState(Date.now() - drawnAt > OLD_MS ? "slow" : "live");
  if (!wasShown) holdTaps(screen);
  const heading = screen.querySelector("h1");
  if (visit.isNew) {
    scrollTo(0, 0);
    heading.focus({ preventScroll: true });
  }
  visit.isNew = false;
  document.title = `${heading.textContent} · Signoff`;
  if (waitingCount() > waitedBefore) announcer.textContent = `${waitingCount()} waiting`;
  tick();
  document.dispatchEvent(new Event("drawn"));
}

const waitingCount = () => parseInt(document.getElementById("main")?.dataset.waiting, 10);

function fail(error) {
  if (error instanceof Refusal && error.isSignedOut) {
    document.dispatchEvent(new CustomEvent("signed-out", { detail: error }));
  } else {
    setState("offline");
  }
}

let follower = 0;

/** Asks for news without a pause, so that a change is drawn at once and a lost connection is soon noticed. */
async function follow() {
  const me = ++follower;
  let seq = 0;
  while (visit && me === follower && !document.hidden) {
    const askedAt = Date.now();
    try {
      const news = await get(`/news?seq=${seq}`, SILENCE_MS);
      [seq, clockAheadMs] = [news.seq, news.now_ms - Date.now()];
      redraw();
      await pace(askedAt, 50);
    } catch (error) {
      if (visit && me === follower && !document.hidden) {
        forgetDrawing();
        fail(error);
      }
      seq = 0;
      await sleep(1000);
    }
  }
}

/** One that is under way may hang with its connection, and would be old if it came. */
function forgetDrawing() {
  visit = { ...visit, isDrawing: false };
}

function tick() {
  if (document.body.dataset.state === "live" && Date.now() - drawnAt > OLD_MS) setState("slow");
  for (const timer of document.querySelectorAll("[data-until-ms]")) {
    const leftMs = Math.max(timer.dataset.untilMs - Date.now() - clockAheadMs, 0);
    const parts = [Math.floor(leftMs / 60_000), Math.floor(leftMs / 1000) % 60];
    const text = parts.map((part) => String(part).padStart(2, "0")).join(":");
    if (timer.textContent !== text) timer.textContent = text;
    timer.classList.toggle("soon", leftMs < SOON_MS);
  }
}

setInterval(tick, 250);
addEventListener("popstate", () => visit && arrive());
addEventListener("offline", () => visit && setState("offline"));
document.addEventListener("visibilitychange", () => {
  if (!visit) return;
  forgetDrawing();
  setState("loading"); // what it showed when it was last seen is old
  follow();
});
