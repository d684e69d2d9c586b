// Expected beside got, the same wherever a rule's failures are shown.

import { h } from "../dom.js";
import { isSubmitted, literal, place } from "../format.js";
import { runLink } from "../route.js";
import { code, note, table } from "./parts.js";

const LONGEST_WHOLE_NAME = 199;
// What the daemon may add to a message after expected and got.
const REMARKS = /; also |\. To judge |\. The run's status /;

/** With `areRuns`, each subject leads to its run. */
export function failureTable(failures, areRuns) {
  const rows = failures.map((failure) => [
    subject(failure, areRuns),
    failure.at && code(failure.at),
    ...comparison(failure),
  ]);
  return h("div.failures", null, table(["Subject", "At", "Expected", "Got"], rows));
}

function subject(failure, isRun) {
  const { subject, path, line, index, digest } = failure;
  const where = place(failure);
  const named = !subject.startsWith(path);
  const id = named && subject.length <= LONGEST_WHOLE_NAME ? subject : null;
  const name = h("b", { title: where }, subject);
  return [
    isRun ? h("a", { href: runLink({ id, path, line, index, digest }) }, name) : name,
    !isRun && where !== subject && !isSubmitted(where) && h("p.note.gist", { title: where }, where),
  ];
}

/** What a rule expects is mostly a phrase, such as `1-5`, which quotes would only clutter. */
export function expectation({ expected }) {
  return typeof expected === "string" ? expected : literal(expected);
}

export function comparison(failure) {
  const { expected, got, at, message } = failure;
  // A rule that could not decide compared nothing, so its message is all there is.
  if (expected == null && got == null) return [null, message];
  const wanted = h("code.expected", null, expectation(failure));
  // Absence is said in words, so that it cannot be taken for a value.
  const absent = (words, more) => [wanted, [h("em.got", null, words), more && note(message)]];
  if (message.startsWith(`${at}: missing;`)) return absent("no such field", REMARKS.test(message));
  if (expected === `a value at ${at}`) return absent("nothing there", REMARKS.test(message));
  if (got === null && !/^\$./.test(at)) return absent("nothing", true);
  const plain = message
    .toLowerCase()
    .includes(`expected ${expectation(failure)}, got `.toLowerCase());
  const repeats = plain && !REMARKS.test(message);
  return [wanted, [h("code.got", null, literal(got)), !repeats && note(message)]];
}
