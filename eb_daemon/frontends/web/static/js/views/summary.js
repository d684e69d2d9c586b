// The project at a glance: one headline, the share of each status, and any problems.

import { run } from "../commands.js";
import { h } from "../dom.js";
import { count, number, place, usage } from "../format.js";
import { live } from "../live.js";
import { badge } from "./badge.js";
import { changedDatasets } from "./baselines.js";
import { button, code, note } from "./parts.js";

export const GROUPS = ["failed", "error", "pending", "stale", "passed"];

export function headline() {
  if (live.link === "connecting") return { tone: "unknown", text: "Connecting…" };
  if (!live.connected) return { tone: "unknown", text: "Not connected" };
  const { counts, problems, run_passed } = live.summary;
  const failing = counts.failed + counts.error;
  const errors = problems.filter((problem) => problem.severity === "error").length;
  const of = (some) => `${number(some)} of ${count(counts.total, "check")}`;

  if (run_passed && counts.passed < counts.total) {
    return { tone: "passed", text: `${of(counts.passed)} passing, enough to pass` };
  }
  if (run_passed) return { tone: "passed", text: `${of(counts.passed)} passing` };
  if (failing) return { tone: "failed", text: `${of(failing)} failing` };
  if (errors) return { tone: "error", text: count(errors, "problem") };
  if (counts.pending) return { tone: "running", text: `${of(counts.pending)} pending` };
  if (counts.stale) return { tone: "stale", text: `${of(counts.stale)} stale` };
  return { tone: "unknown", text: "No checks" };
}

/** `choose(group)` narrows the list below to one of `GROUPS`, or widens it again with `null`. */
export function summary(here, choose) {
  const chosen = here.show ?? null;
  const { counts, problems } = live.summary;
  const spent = usage([...live.checks.values()]);
  const chip = (group) =>
    button(
      [h("b", null, number(counts[group])), " ", group],
      () => choose(group === chosen ? null : group),
      { class: "chip", "data-tone": group, "aria-pressed": String(group === chosen) },
    );
  const share = (group) =>
    counts[group] > 0 && h("span", { "data-tone": group, "--share": counts[group] });
  const runAll = (label, key, choice, some) =>
    button(label, () => some && run(choice), {
      "aria-keyshortcuts": key,
      // Not `disabled`, which would drop the keyboard's focus as soon as the checks start.
      "aria-disabled": String(!some),
      disabled: !live.connected,
    });

  return h(
    "section.summary",
    { "aria-label": "Summary" },
    h(
      "div.spread",
      null,
      h("div.cluster", { role: "group", "aria-label": "Show only" }, GROUPS.map(chip)),
      h(
        "div.cluster",
        null,
        runAll("Run failing", "f", { failed: true }, counts.failed + counts.error),
        runAll("Run stale", "s", { stale: true }, counts.stale),
      ),
    ),
    h("div.shares", { "aria-hidden": "true" }, GROUPS.map(share)),
    changedDatasets(here),
    spent && note(`Judges' last runs used ${spent}.`),
    problems.length > 0 &&
      h("ul.problems", { "aria-label": "Problems", tabindex: 0 }, problems.map(problemLine)),
  );
}

function problemLine(problem) {
  return h(
    "li",
    null,
    badge(problem.severity === "error" ? "failed" : "error", problem.severity),
    h("span", null, problem.path && [code(place(problem)), " "], problem.message),
  );
}
