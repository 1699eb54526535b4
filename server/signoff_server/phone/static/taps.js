// A tap that lands just after the screen changed under it was meant for something else, and is dropped.

const SETTLES_MS = 400;
let settledAt = 0;

export function holdTaps() {
  settledAt = performance.now() + SETTLES_MS;
  document.body.toggleAttribute("data-settling", true);
  setTimeout(() => document.body.toggleAttribute("data-settling", performance.now() < settledAt), SETTLES_MS + 1);
}

/** Runs `change`, and holds taps if it moved, removed or replaced anything that could be tapped. */
export function holdTapsIfMoved(root, change) {
  const targets = () => [...root.querySelectorAll("a, button")].filter((each) => !isAlwaysSafe(each));
  const place = (each) => `${each.getAttribute("href")} ${each.dataset.sheet} ${Math.round(each.getBoundingClientRect().top)}`;
  const before = targets().map(place);
  change();
  const after = new Set(targets().map(place));
  if (before.some((each) => !after.has(each))) holdTaps();
}

const isAlwaysSafe = (target) => target.closest("#top, #tabs") !== null;

document.addEventListener(
  "click",
  (event) => {
    const isEarly = event.timeStamp < settledAt && event.target.closest("#screen, #sheet");
    if (!isEarly || isAlwaysSafe(event.target)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  },
  { capture: true },
);
