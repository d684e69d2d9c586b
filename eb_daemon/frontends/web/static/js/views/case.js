// One case in full: its verdict, texts, grades, places, output and inputs.

import { ask } from "../answers.js";
import { h } from "../dom.js";
import { duration, place } from "../format.js";
import { live } from "../live.js";
import { linkWith } from "../route.js";
import { changeBadge, verdictBadge } from "./badge.js";
import { sinceIn } from "./baselines.js";
import { nounOf } from "./cases.js";
import { grades, texts } from "./example.js";
import { differences, inputs } from "./inputs.js";
import { calls } from "./judge.js";
import { isCurrent, lastCause, output, places, reason, runButtons } from "./outcome.js";
import { answered, code, empty, facts, section } from "./parts.js";

export function caseDetail(verdict, here) {
  const { check_id: check } = verdict;
  const wanted = { check, case: here.case, since: sinceIn(here), details: true, look: false };
  const noun = nounOf(verdict);
  const view = ({ cases: [found] }) =>
    found
      ? about(found, verdict)
      : empty(`No such ${noun}`, `${check} has no ${noun} `, code(here.case), ".");
  return [
    h("a.up", { href: linkWith({ case: null }), "data-focus": true }, `← All ${noun}s of ${check}`),
    answered(ask("cases", wanted, live.version), view),
  ];
}

function about(each, verdict) {
  const named = { check: verdict.check_id, case: each.id };
  // These two make the daemon look at the disk, so the other cases' events must not ask them again.
  const version = JSON.stringify([live.connection, each]);
  const [printed, explanation] = ["output", "explain"].map((op) => ask(op, named, version));
  const dimmed = { class: isCurrent(each) ? null : "outdated" };
  const title = verdict.type === "dataset" ? "Whole answer" : undefined;
  return [
    h(
      "header.spread",
      null,
      h("div.cluster", null, h("h2", null, each.id), verdictBadge(each), changeBadge(each.change)),
      runButtons(each, verdict, { checks: [verdict.check_id], case: each.id }),
    ),
    facts({
      Source: each.source && code(place(each.source)),
      Took: duration(each.duration_ms),
      Cause: lastCause(each),
    }),
    reason(each),
    h(
      "div",
      dimmed,
      texts(each, verdict, false),
      each.grades.length > 0 && section("Grades", null, grades(each, each.grades)),
      places(each),
    ),
    explanation.value && answered(explanation, (value) => [differences(value), calls(value)]),
    h(
      "div",
      dimmed,
      answered(printed, (value) => output(value, title)),
    ),
    answered(explanation, inputs),
  ];
}
