// Every decision is made in a sheet. It is a copy that holds still, so what is sent is what it shows.

import { clearNotices, tell, tellFailure } from "./notices.js";
import { sign } from "./passkey.js";
import { go, redraw } from "./screen.js";
import { Refusal, post } from "./server.js";
import { holdTaps } from "./taps.js";

const ARMS_MS = { signed: 750, other: 400 }; // so that the tap that opened it cannot also confirm it
const USES_DECIMAL_COMMA = (1.5).toLocaleString().includes(",");

const dialog = document.getElementById("sheet");
let sheet = null;

export function openSheet(id) {
  const template = document.getElementById(id);
  const form = template.content.querySelector("form").cloneNode(true);
  const mine = (sheet = { id, form, worksOffline: "worksOffline" in template.dataset, isArmed: false, isBusy: false });
  form.oninput = () => sync(mine);
  form.onsubmit = (event) => {
    event.preventDefault();
    if (canConfirm(mine)) "changes" in form.dataset ? change(form) : decide(mine);
  };
  const title = Object.assign(form.querySelector("h2"), { tabIndex: -1, autofocus: true });
  dialog.replaceChildren(form);
  clearNotices();
  dialog.showModal();
  title.focus();
  holdTaps(dialog);
  setTimeout(() => sync(Object.assign(mine, { isArmed: true })), ARMS_MS[form.dataset.head ? "signed" : "other"]);
}

function closeSheet(mine = sheet) {
  if (!mine || mine !== sheet) return;
  sheet = null;
  dialog.close();
  dialog.replaceChildren();
  holdTaps(document.getElementById("screen"));
}

const canConfirm = (mine) => mine.isArmed && !mine.isBusy && mine.form.checkValidity();
const confirmButton = (mine) => mine.form.querySelector("button:not([type])");

function sync(mine) {
  confirmButton(mine).disabled = !canConfirm(mine);
}

function change(form) {
  const query = new URLSearchParams(location.search);
  for (const [name, typed] of new FormData(form)) {
    // Such a phone's number pad has no full stop.
    const value = USES_DECIMAL_COMMA ? typed.trim().replace(",", ".") : typed.trim();
    value ? query.set(name, value) : query.delete(name);
  }
  go(`${location.pathname}?${query}`, { replace: true });
}

async function decide(mine) {
  const { form } = mine;
  const action = { ...JSON.parse(form.elements.what.value), reason: form.elements.reason?.value ?? "" };
  const address = location.href;
  sync(Object.assign(mine, { isBusy: true }));
  let answer;
  try {
    answer = form.dataset.head && (await sign(action, JSON.parse(form.dataset.head)));
  } catch (error) {
    closeSheet(mine);
    return tellFailure(error);
  }
  if (mine !== sheet) return tell("Nothing was sent.", "warn"); // it was closed while the passkey asked
  mine.isSent = true;
  confirmButton(mine).textContent = form.dataset.busy;
  try {
    const outcome = await (answer ? post("/signed-actions", answer) : post("/actions", { action }));
    closeSheet(mine);
    const isStillHere = location.href === address;
    if (outcome.request && isStillHere) go(`/requests/${outcome.request.pending_id}`, { replace: true });
    report(outcome, isStillHere);
  } catch (error) {
    closeSheet(mine);
    if (error instanceof Refusal) tell(error.code === "review_again" ? error.message : `${error.message} ${error.hint}`, "bad");
    else tell("No answer came, so it may or may not have been done. Look before you try again.", "bad");
  }
  redraw();
}

function report({ message, request, orders_left, positions_left, unresolved }, isOnScreen) {
  const troubles = [...unresolved, ...positions_left.map((left) => `Still open: ${left}`)];
  const wentWell = !request || ["accepted", "pending", "rejected"].includes(request.state);
  if (troubles.length || orders_left.length || !wentWell) tell([message, ...troubles].join(" "), "warn");
  else if (!request || !isOnScreen || request.purpose === "close") tell(message);
}

dialog.addEventListener("click", ({ target }) => {
  if (target === dialog || target.closest("[data-dismiss]")) closeSheet();
  else if (target.dataset.fills) sheet.form.elements[target.dataset.fills].value = target.value;
});
dialog.addEventListener("cancel", (event) => {
  event.preventDefault();
  closeSheet();
});
document.addEventListener("leave", () => closeSheet());
document.addEventListener("state", () => {
  const { state } = document.body.dataset;
  const stays = state === "offline" ? sheet?.worksOffline || sheet?.isSent : state !== "door";
  if (!stays) closeSheet();
});
document.addEventListener("drawn", () => {
  if (!sheet || sheet.isSent || document.getElementById(sheet.id)) return;
  closeSheet();
  tell("That changed while you were looking, and nothing was sent from here. Read it again.", "warn");
});
