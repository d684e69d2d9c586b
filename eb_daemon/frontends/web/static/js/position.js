// Scroll, focus and unfolded parts: noted on leaving a page, and put back on returning to it.
//
// A page fills as the daemon answers, so its position is put back after each draw, until nothing
// is awaited or the user moves.

import { drawnAddress, lastLink, route, takeAddressLeft } from "./route.js";
import { recall, remember } from "./session.js";

const MOST_POSITIONS = 30;
const FOCUSABLE = "main :is(a, button, input, select, textarea, summary, [tabindex])";

/** `{ position }` while a page is filling. The position is missing on a first visit. */
let arriving = null;

export function keepPositions() {
  history.scrollRestoration = "manual";
  arrive(true);
  addEventListener("pagehide", () => note(drawnAddress()));
  for (const type of ["wheel", "keydown", "pointerdown"]) {
    addEventListener(type, () => (arriving = null), { capture: true, passive: true });
  }
}

/** Call before each draw. `hashchange` is too late: a frame may have replaced the page by then. */
export function notePositionLeft() {
  const left = takeAddressLeft();
  if (left === null) return;
  note(left);
  const [from, to] = [route(left), route()];
  const isSame = (name) => from[name] === to[name];
  const stays = ["page", "agent", "case"].every(isSame) && to.page !== "run";
  const leavesCase = isSame("check") && from.case !== undefined && to.case === undefined;
  const returns =
    history.state?.visited || leavesCase || (!stays && location.hash === lastLink(to.page));
  // In the list of checks only the selection moves.
  arrive(returns && !(stays && to.page === "checks"));
  if (!stays || (to.page === "checks" && !isSame("check"))) scrollTo(0, 0);
}

/** Call after each draw. */
export function restorePosition(complete) {
  if (!arriving) return;
  const { position } = arriving;
  if (position) {
    for (const fold of all("details[id]")) fold.open = position.open.includes(fold.id);
    for (const pane of all("[data-scroll]"))
      pane.scrollTop = position.panes[pane.dataset.scroll] ?? 0;
    const focused = all(FOCUSABLE).find((control) => nameOf(control) === position.focus);
    focused?.focus({ preventScroll: true });
    scrollTo(0, position.y);
  } else {
    for (const target of all("[data-arrive]"))
      target.scrollIntoView({ block: target.dataset.arrive });
    // The link that led here has gone, and the keyboard would start again from the top.
    if (document.activeElement === document.body) all("[data-focus]")[0]?.focus();
  }
  if (complete) arriving = null;
}

function arrive(returning) {
  history.replaceState({ visited: true }, "");
  arriving = { position: returning ? positions().get(location.hash) : undefined };
}

function note(hash) {
  if (arriving?.position) return; // It was never reached, so it still holds.
  const known = positions();
  known.delete(hash);
  known.set(hash, {
    y: scrollY,
    panes: Object.fromEntries(all("[data-scroll]").map((p) => [p.dataset.scroll, p.scrollTop])),
    open: all("details[id][open]").map((fold) => fold.id),
    focus: document.activeElement?.matches(FOCUSABLE) ? nameOf(document.activeElement) : null,
  });
  remember("positions", [...known].slice(-MOST_POSITIONS));
}

function positions() {
  return new Map(recall("positions"));
}

function nameOf(control) {
  const own = control.id || control.hash || control.ariaLabel || control.textContent.slice(0, 100);
  const around = control.closest("details[id], section[aria-label]");
  return [around?.id || around?.ariaLabel, control.tagName, own].join(" ");
}

function all(selector) {
  return [...document.querySelectorAll(selector)];
}
