// Asks before paid runs: which they are, why, and what they cost last time.

import { commands, confirm, isPaid } from "../commands.js";
import { h } from "../dom.js";
import { cause, count, number, usage } from "../format.js";
import { live } from "../live.js";
import { act } from "../redraw.js";
import { button, note, table } from "./parts.js";

const MOST_ROWS = 100;

export function preview() {
  const { plan } = commands;
  if (!plan) return null;
  const paid = plan.checks.filter(isPaid);
  const free = plan.checks.filter((verdict) => !isPaid(verdict));
  // A script that calls another machine may cost money too.
  const noun = paid.every(({ type }) => type === "harness_judge") ? "judge" : "paid check";
  const casesOf = ({ check_id }) => Object.hasOwn(plan.cases, check_id) && plan.cases[check_id];
  const inAll = paid.reduce((sum, verdict) => sum + (casesOf(verdict).length ?? 1), 0);
  // Closing gives the focus back. The plan goes at once, or the next draw would open it again.
  const close = act((event) => {
    event.preventDefault();
    event.target.closest("dialog").close();
    commands.plan = null;
  });
  const runs = (verdicts, graders) => (event) => {
    close(event);
    confirm(plan, [...new Set([...verdicts.map(({ check_id }) => check_id), ...graders])]);
  };
  const row = (verdict) => [
    h("b", null, verdict.check_id),
    standing(verdict, casesOf(verdict)),
    lastUsed(verdict),
  ];
  const graders = plan.then_grading;
  const more = paid.length - MOST_ROWS;
  const cases = paid.some(casesOf) ? `, with ${count(inAll, "case")}` : "";
  const offline = { disabled: !live.connected };
  return h(
    "dialog.preview",
    { "aria-label": `Run ${noun}s`, "data-modal": true, oncancel: close },
    h("h2", null, `Run ${count(paid.length, noun)}${cases}?`),
    h("p", null, estimate(paid, noun, casesOf, plan.batch)),
    h(
      "div.planned",
      null,
      table(["Check", "Standing", "Last run used"], paid.slice(0, MOST_ROWS).map(row)),
      more > 0 && note(`And ${number(more)} more.`),
    ),
    graders.length > 0 && note(`Then ${graders.join(", ")} will pay to grade each new answer.`),
    free.length > 0 && note(`${count(free.length, "other check")} will run too, at no cost.`),
    h(
      "footer.cluster",
      null,
      button("Cancel", close),
      free.length > 0 && button(`Run without ${noun}s`, runs(free, []), offline),
      button("Run", runs(plan.checks, graders), { class: "primary", autofocus: true, ...offline }),
    ),
  );
}

function standing(verdict, cases) {
  const { state, status } = verdict;
  const why = state === "current" ? `${status}, and still current` : cause(verdict.cause);
  return cases ? `${number(cases.length)} of ${count(verdict.cases.total, "case")}: ${why}` : why;
}

function lastUsed(verdict) {
  const used = usage([verdict]);
  return used && verdict.cases ? `${used}, for all its cases` : known(verdict) || "unknown";
}

/** The estimate outlasts a run that was an error, and reported nothing. */
function known(verdict) {
  return usage([verdict]) || usage([{ details: verdict.estimate ?? {} }]);
}

/** The daemon's sum covers only the cases that would run, which a verdict's does not. */
function estimate(paid, noun, casesOf, batch) {
  const used = usage([{ details: batch }]);
  if (!used) {
    const why = noun === "judge" ? "A judge calls your agent." : "Each calls an agent or a server.";
    return `${why} No earlier run says what it costs.`;
  }
  const unknown = paid.flatMap((verdict) => {
    const cases = casesOf(verdict);
    if (cases) return cases.filter(({ status }) => !status);
    return known(verdict) ? [] : [verdict];
  }).length;
  const unit = paid.some(casesOf) ? "case" : noun;
  const rest = unknown ? `, plus ${count(unknown, unit)} whose cost is unknown` : "";
  return ["Going by the last run, that takes about ", h("b", null, used), `${rest}.`];
}
