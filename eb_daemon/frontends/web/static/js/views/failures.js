// Expected beside got, the same wherever a rule's failures are shown.

import { h } from "../dom.js";
import { isSubmitted, literal, place } from "../format.js";
import { code, note, table } from "./parts.js";

/** `name(failure)` fills the first column, under `heading`. */
export function failureTable(failures, heading = "Subject", name = subject) {
  const rows = failures.map((failure) => [
    name(failure),
    failure.at && code(failure.at),
    ...comparison(failure),
  ]);
  return h("div.failures", null, table([heading, "At", "Expected", "Got"], rows));
}

function subject(failure) {
  const where = place(failure);
  const worthShowing = where !== failure.subject && !isSubmitted(where);
  return [h("b", { title: where }, failure.subject), worthShowing && note(where)];
}

function comparison({ expected, got, message }) {
  // A rule that could not decide compared nothing, so its message is all there is.
  if (expected == null && got == null) return [null, message];
  // What a rule expects is mostly a phrase, such as `1-5`, which quotes would only clutter.
  const wanted = typeof expected === "string" ? expected : literal(expected);
  const found = literal(got);
  const plain = `expected ${wanted}, got ${found}.`;
  const repeats = String(message).toLowerCase().endsWith(plain.toLowerCase());
  return [
    h("code.expected", null, wanted),
    [h("code.got", null, found), !repeats && note(message)],
  ];
}
