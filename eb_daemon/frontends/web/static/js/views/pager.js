// One page of a long list, with its number in the address.

import { h } from "../dom.js";
import { count, number } from "../format.js";
import { act } from "../redraw.js";
import { positive } from "../route.js";
import { button, note } from "./parts.js";

const PAGE = 25;

export function pageIn(here) {
  return { offset: (positive(here.p, 1) - 1) * PAGE, limit: PAGE };
}

/** The address's change that leads to the last page of a list that has shrunk, if it needs one. */
export function backToLast(offset, total) {
  return offset > 0 && offset >= total ? pageNumber(Math.ceil(total / PAGE)) : null;
}

/** `labels` are those of the two buttons, and `amend` takes the address's change. */
export function pager({ offset, total, noun, ifNone, labels: [before, after] }, amend) {
  const page = offset / PAGE + 1;
  // Not `disabled`, which would drop the keyboard's focus on reaching the last page.
  const turn = (label, to) => {
    const possible = to >= 1 && (to - 1) * PAGE < total;
    const onclick = act(() => possible && amend(pageNumber(to)));
    return button(label, onclick, { "aria-disabled": String(!possible) });
  };
  const range = `${number(offset + 1)}–${number(Math.min(offset + PAGE, total))}`;
  return h(
    "footer.spread",
    null,
    note(total ? `${range} of ${count(total, noun)}` : ifNone),
    h("div.cluster", null, turn(before, page - 1), turn(after, page + 1)),
  );
}

function pageNumber(page) {
  return { p: page > 1 ? page : null };
}
