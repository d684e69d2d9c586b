// Keyboard shortcuts. A control offers itself to one by carrying `aria-keyshortcuts`.

export const SHORTCUTS = [
  ["j k", "Next or previous check, case or run"],
  ["/", "Filter the checks, or search the runs"],
  ["l", "Search the selected check's cases"],
  ["w", "Show only the cases that got worse"],
  ["Enter", "In a filter, go to the first match"],
  ["r", "Run the selected check or case again"],
  ["f s", "Run the failing checks, or the stale ones"],
  ["c a", "Go to the checks, or the agents"],
  ["n", "New rule for this agent"],
  ["← →", "Read a focused plot point by point"],
  ["t", "Switch between light and dark"],
  ["?", "This list"],
];

/** The search box in which the user asked for the first match, before the matches were known. */
let awaiting = null;

export function onKey(event) {
  awaiting = null;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (document.querySelector("dialog[open]")) return;
  const { key, target } = event;
  const typing = target.matches("input, textarea, select");
  const inList = target.matches("[data-step]");

  if (target.matches("[type=search]") && ["Enter", "ArrowDown", "ArrowUp"].includes(key)) {
    awaiting = target;
    stepOnceAnswered();
  } else if (inList && key === "ArrowDown") step(1);
  else if (inList && key === "ArrowUp") step(-1);
  else if (typing && key === "Escape") target.blur();
  else if (typing) return;
  else if (key === "j") step(1);
  else if (key === "k") step(-1);
  else if (!press(key)) return;
  event.preventDefault();
}

/** Call after each draw. A list that is `aria-busy` still has the rows of an earlier search. */
export function stepOnceAnswered() {
  if (awaiting !== document.activeElement) awaiting = null;
  if (!awaiting || awaiting.closest("[aria-busy]")) return;
  awaiting = null;
  step(1);
}

function press(key) {
  const control = document.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
  if (!control || !isVisible(control)) return false;
  if (control.matches("input")) control.focus();
  else control.click();
  return true;
}

// A narrow window hides one pane, and a key must not act on what cannot be seen.
function isVisible(element) {
  return element.getClientRects().length > 0;
}

function step(by) {
  const lists = [...document.querySelectorAll("[data-list]")].filter(isVisible);
  const list = document.activeElement.closest("[data-list]") ?? lists[0];
  const rows = [...(list?.querySelectorAll("[data-step]") ?? [])];
  const focused = rows.indexOf(document.activeElement);
  const searching = document.activeElement.matches("[type=search]");
  const selected = searching ? -1 : rows.findIndex((row) => row.matches("[aria-current]"));
  const row = rows[Math.max(0, (focused < 0 ? selected : focused) + by)];
  row?.focus();
  // Replaced, so that the back button does not retrace every row.
  if (row?.dataset.step === "select") location.replace(row.hash);
}
