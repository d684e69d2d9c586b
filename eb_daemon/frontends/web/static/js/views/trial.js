// What the daemon says of a drafted rule: the verdict that it would get, and any warnings.

import { h } from "../dom.js";
import { count, number } from "../format.js";
import { badge } from "./badge.js";
import { failureTable } from "./failures.js";
import { note, section } from "./parts.js";

export function trialOf({ trial, busy }) {
  const hint = note(busy ? "Trying…" : "A trial shows the verdict, and changes nothing on disk.");
  return section(
    "Trial",
    null,
    h("div.card.dry-run", { role: "status" }, trial ? standing(trial) : hint),
  );
}

function standing(trial) {
  if (!trial.outdated) return outcome(trial);
  const why = "The runs have changed since this trial. Save tries the rule again.";
  return [h("p", null, badge("stale", "outdated"), why), note("It said: ", trial.reason)];
}

function outcome({ status, reason, subjects, failed, failures, last, warnings }) {
  // A pass that rests on nothing, or comes with a warning, must not look like a sound one.
  const doubtful = status === "passed" && (!subjects || warnings.length > 0);
  const words = { passed: "would pass", failed: "would fail", error: "would be an error" }[status];
  const others = warnings.filter(({ message }) => message !== reason);
  return [
    h(
      "p",
      null,
      badge(
        doubtful ? "error" : status,
        doubtful && !subjects ? `${words}, judging nothing` : words,
      ),
      reason,
    ),
    last !== null &&
      subjects > 0 &&
      note(`Only the newest ${count(last, "run")} count${last === 1 ? "s" : ""}.`),
    others.map(({ message }) => h("p.reason", { "data-tone": "error" }, message)),
    failures.length > 0 && failureTable(failures),
    failed > failures.length && note(`${number(failed - failures.length)} more failed.`),
  ];
}
