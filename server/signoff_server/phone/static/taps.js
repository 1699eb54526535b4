// A tap that lands just after things moved under it was meant for something else, and is dropped.
// The screen and the sheet are held apart, so that a busy list cannot keep a halt from being confirmed.

const SETTLES_MS = 400;
const settledAt = new Map();

export function holdTaps(area) {
  const at = performance.now() + SETTLES_MS;
  settledAt.set(area, at);
  area.toggleAttribute("data-settling", true);
  setTimeout(() => area.toggleAttribute("data-settling", settledAt.get(area) !== at), SETTLES_MS + 1);
}

/** Runs `change`, and holds taps if it moved, removed or replaced anything in view that could be tapped. */
export function holdTapsIfMoved(area, change) {
  const before = placesIn(area);
  change();
  const after = new Set(placesIn(area));
  if (before.some((place) => !after.has(place))) holdTaps(area);
}

function placesIn(area) {
  return [...area.querySelectorAll("a, button")].flatMap((target) => {
    const { top, bottom } = target.getBoundingClientRect();
    if (neverMoves(target) || bottom <= 0 || top >= innerHeight) return [];
    return `${target.getAttribute("href")} ${target.dataset.sheet} ${Math.round(top)}`;
  });
}

const neverMoves = (target) => target.closest("#top, #tabs") !== null;

document.addEventListener(
  "click",
  (event) => {
    const isEarly = event.timeStamp < (settledAt.get(event.target.closest("#screen, #sheet")) ?? 0);
    if (!isEarly || neverMoves(event.target)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  },
  { capture: true },
);
