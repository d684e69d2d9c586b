// Asks before paid runs, with what they cost last time.

import * as vscode from "vscode";

import type { Plan, Usage, Verdict } from "../daemon/protocol";
import { cause, plural, printable, usage } from "../wording";

const MOST_LINES = 10;

/** The checks that the user agrees to run: all of them, all but the paid ones, or none. */
export async function approved(plan: Plan, projectName: string): Promise<Verdict[]> {
  const { checks } = plan;
  const paid = checks.filter((check) => check.metered);
  if (!paid.length) return checks;
  const lines = paid.slice(0, MOST_LINES).map((verdict) => lineOf(verdict, plan));
  if (paid.length > MOST_LINES) lines.push(`and ${paid.length - MOST_LINES} more`);
  // A script that calls another machine may cost money too.
  const areJudges = paid.every(({ type }) => type === "harness_judge");
  const [all, skip] = ["Run", areJudges ? "Skip Judges" : "Skip Paid Checks"];
  const runs = paid.flatMap((verdict) => runsOf(verdict, plan));
  const hasCases = paid.some((verdict) => casesOf(verdict, plan));
  const amount = plural(paid.length, areJudges ? "judge" : "paid check");
  const cases = hasCases ? `, with ${plural(runs.length, "case")},` : "";
  const answer = await vscode.window.showWarningMessage(
    `Run ${amount}${cases} in ${printable(projectName)}?`,
    { modal: true, detail: [estimate(plan, runs, areJudges), "", ...lines].join("\n") },
    ...(paid.length < checks.length ? [all, skip] : [all]),
  );
  return checks.filter((check) => answer === all || (answer === skip && !check.metered));
}

function casesOf({ check_id: id }: Verdict, plan: Plan): Plan["cases"][string] | undefined {
  return Object.hasOwn(plan.cases, id) ? plan.cases[id] : undefined;
}

/** For each run, which figures are known. A case that has run is taken to have the plan's. */
function runsOf(verdict: Verdict, plan: Plan): Usage[] {
  const cases = casesOf(verdict, plan);
  return cases ? cases.map(({ status }) => (status ? plan.batch : {})) : [verdict.details];
}

function lineOf(verdict: Verdict, plan: Plan): string {
  const why = verdict.state === "current" ? "it is current" : cause(verdict.cause);
  const [cases, used] = [casesOf(verdict, plan), usage(verdict.details)];
  if (!cases) return `${verdict.check_id}: ${why} (${used || "cost unknown"})`;
  const part = `${cases.length} of ${plural(verdict.cases?.total ?? cases.length, "case")}`;
  return `${verdict.check_id}: ${part}, ${why} (${used ? `${used} for all` : "cost unknown"})`;
}

/** A cost that is unknown is not nothing, so the sum says how many it covers. */
function estimate(plan: Plan, runs: Usage[], areJudges: boolean): string {
  const sum = (field: "tokens" | "cost_usd") => {
    const total = usage({ [field]: plan.batch[field] });
    if (!total) return [];
    const known = runs.filter((details) => details[field] != null).length;
    return known < runs.length ? `${total} for ${known} of them` : total;
  };
  const sums = [sum("tokens"), sum("cost_usd")].flat();
  if (sums.length) return `Last time: ${sums.join(", ")}.`;
  const what = areJudges ? "is a paid run of your agent" : "calls an agent or a server";
  return `Each ${what}, and no earlier cost is known.`;
}
