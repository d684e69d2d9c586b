// A row's texts side by side, with their differences marked, and what its graders said.

import { abridged, difference } from "../difference.js";
import { h } from "../dom.js";
import { checkLink } from "../route.js";
import { changeBadge, verdictBadge } from "./badge.js";
import { note } from "./parts.js";

const LABELS = new Map([
  ["true", "pass"],
  ["false", "fail"],
]);

/** `isBrief` is for a list, where the old output matters only if the row changed with it. */
export function texts(row, { type }, isBrief) {
  const { input, expected, output, old_output: old, change, status } = row;
  const plain = (text) => (text == null ? null : [{ text }]);
  let [wanted, got, was] = [plain(expected), plain(output), null];
  let gotTone = "unknown";
  if (old != null && output != null && (change || !isBrief) && !isStartOf(old, output)) {
    [was, got] = sinceBaseline(old, output);
  }
  // A rubric's `expected` is its label, and a row that passes has no difference that counts.
  if (type === "dataset" && status === "failed" && wanted && got) {
    [wanted, got] = difference(expected, output);
    gotTone = "failed";
  }
  const cell = (label, pieces, tone) =>
    pieces &&
    h(
      "div",
      { key: label, "data-text": label },
      h("dt", null, label),
      h("dd", { "data-tone": tone }, marked(isBrief ? abridged(pieces) : pieces)),
    );
  const cells = [
    cell("Input", plain(input)),
    type !== "rubric" && cell("Expected", wanted, "passed"),
    cell("Got", got, gotTone),
    cell("At the baseline", was, "unknown"),
    type === "rubric" && cell("Label", plain(LABELS.get(expected) ?? expected)),
  ];
  return cells.some(Boolean) && h("dl.texts", { class: isBrief ? "brief" : null }, cells);
}

/** A baseline keeps only the start of a long output, and ends it with an ellipsis. */
function isStartOf(old, output) {
  return old === output || (old.endsWith("…") && output.startsWith(old.slice(0, -1)));
}

function sinceBaseline(old, output) {
  if (!old.endsWith("…") || output.length < old.length) return difference(old, output);
  const start = [...output].slice(0, [...old].length - 1).join("");
  const [was, got] = difference(old.slice(0, -1), start);
  return [
    [...was, { text: "…" }],
    [...got, { text: output.slice(start.length) }],
  ];
}

function marked(pieces) {
  if (!pieces.some(({ text }) => text)) return h("em", null, "empty");
  return pieces.map(({ text, differs }) => (differs ? h("mark", null, text) : text));
}

/** Each leads to the same row as that check sees it. */
export function grades(row, all) {
  const grade = (each) =>
    h(
      "li",
      { key: each.check_id },
      verdictBadge(each),
      h("a", { href: checkLink(each.check_id, { case: row.id }) }, each.check_id),
      changeBadge(each.change),
      each.reason && note(each.state !== "current" && `Last ${each.status}: `, each.reason),
    );
  return all.length > 0 && h("ul.grades", { "aria-label": "Grades" }, all.map(grade));
}
