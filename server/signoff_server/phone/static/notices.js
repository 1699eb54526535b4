// What came of an action. Good news fades, and anything else stays until it is tapped.

import { Refusal } from "./server.js";

const FADES_MS = 5000;
const notices = document.getElementById("notices");

export function tell(text, role = "good") {
  const notice = Object.assign(document.createElement("button"), { className: `notice ${role}`, textContent: text });
  notice.onclick = () => notice.remove();
  notices.replaceChildren(notice);
  if (role === "good") setTimeout(() => notice.remove(), FADES_MS);
}

export const clearNotices = () => notices.replaceChildren();

/** For a failure that is known to have changed nothing. */
export function tellFailure(error) {
  if (error instanceof Refusal) tell(`${error.message} ${error.hint}`, "bad");
  else if (error.name === "NotAllowedError") tell("The passkey was not used, so nothing was done.", "warn");
  else if (error instanceof DOMException && error.name !== "TimeoutError") tell(`${error.message} Nothing was done.`, "bad");
  else tell("Signoff does not answer. Nothing was done.", "bad");
}
