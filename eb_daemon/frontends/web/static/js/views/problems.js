// Faults in the checks' files or the set-up, each with its place.

import { h } from "../dom.js";
import { place } from "../format.js";
import { live } from "../live.js";
import { lastLink } from "../route.js";
import { code, empty, note } from "./parts.js";

export function problemsPage() {
  if (!live.summary) return empty("Waiting for the daemon", "Problems appear once it answers.");
  const { problems } = live.summary;
  const errorsFirst = problems.toSorted((a, b) => isError(b) - isError(a));
  return [
    h("a", { href: lastLink("checks") }, "← Checks"),
    h(
      "article.card.detail",
      { "aria-label": "Problems" },
      h("h2", null, "Problems"),
      problems.length ? errorsFirst.map(problem) : note("There are none."),
    ),
  ];
}

export function problem(found) {
  const tone = isError(found) ? "failed" : "error";
  const where = found.path && [code(place(found)), " "];
  return h("p.reason", { "data-tone": tone }, where, found.message);
}

export function isError({ severity }) {
  return severity === "error";
}
