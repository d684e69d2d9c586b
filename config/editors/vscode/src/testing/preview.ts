// Asks before paid runs are started, with what they would cost, and before they are ended.

import * as vscode from "vscode";

import type { Plan, Usage, Verdict } from "../daemon/protocol";
import { cause, plural, printable, some, usage } from "../wording";

const MOST_LINES = 10;

/** The checks that the user agrees to run: all of them, all but the paid ones, or none. */
export async function approved(plan: Plan, projectName: string): Promise<Verdict[]> {
  const { checks } = plan;
  const paid = checks.filter((check) => check.metered);
  if (!paid.length) return checks;
  const lines = paid.slice(0, MOST_LINES).map((verdict) => lineOf(verdict, plan));
  if (paid.length > MOST_LINES) lines.push(`and ${paid.length - MOST_LINES} more`);
  const [all, skip] = ["Run", "Skip Paid Checks"];
  const runs = paid.flatMap((verdict) => runsOf(verdict, plan));
  const hasCases = paid.some((verdict) => casesOf(verdict, plan));
  const amount = plural(paid.length, "paid check");
  const cases = hasCases ? `, with ${plural(runs.length, "case")},` : "";
  const answer = await vscode.window.showWarningMessage(
    `Run ${amount}${cases} in ${printable(projectName)}?`,
    { modal: true, detail: [estimate(plan, runs), "", ...lines].join("\n") },
    ...(paid.length < checks.length ? [all, skip] : [all]),
  );
  return checks.filter((check) => answer === all || (answer === skip && !check.metered));
}

/** The pending checks whose runs the user agrees to end: all, all but the paid ones, or none. */
export async function approvedToEnd(checks: Verdict[], projectName: string): Promise<Verdict[]> {
  const paid = checks.filter((check) => check.metered).map((check) => check.check_id);
  if (!paid.length) return checks;
  const [all, spare] = [paid.length < checks.length ? "End All" : "End", "End Only the Others"];
  const loss = "What a run has used so far is paid for, and gives no verdict.";
  const answer = await vscode.window.showWarningMessage(
    `End ${plural(paid.length, "paid check")} in ${printable(projectName)}?`,
    { modal: true, detail: `${some(paid, MOST_LINES)}\n\n${loss}` },
    ...(paid.length < checks.length ? [spare, all] : [all]),
  );
  return checks.filter((check) => answer === all || (answer === spare && !check.metered));
}

function casesOf({ check_id: id }: Verdict, plan: Plan): Plan["cases"][string] | undefined {
  return Object.hasOwn(plan.cases, id) ? plan.cases[id] : undefined;
}

/** For each run, which figures are known. A case that has run is taken to have the plan's. */
function runsOf(verdict: Verdict, plan: Plan): Usage[] {
  const cases = casesOf(verdict, plan);
  return cases ? cases.map(({ status }) => (status ? plan.batch : {})) : [verdict.estimate ?? {}];
}

function lineOf(verdict: Verdict, plan: Plan): string {
  const why = verdict.state === "current" ? "it is current" : cause(verdict.cause);
  const [cases, used] = [casesOf(verdict, plan), usage(verdict.estimate ?? {})];
  if (!cases) return `${verdict.check_id}: ${why} (${used || "cost unknown"})`;
  const { total = cases.length, stale = 0 } = verdict.cases ?? {};
  const cost = used ? `about ${used} for ${stale ? `${stale} stale` : "all"}` : "cost unknown";
  return `${verdict.check_id}: ${cases.length} of ${plural(total, "case")}, ${why} (${cost})`;
}

/** A cost that is unknown is not nothing, so the sum says how many it covers. */
function estimate(plan: Plan, runs: Usage[]): string {
  const sum = (field: "tokens" | "cost_usd") => {
    const total = usage({ [field]: plan.batch[field] });
    if (!total) return [];
    const known = runs.filter((details) => details[field] != null).length;
    return known < runs.length ? `${total} for ${known} of them` : total;
  };
  const sums = [sum("tokens"), sum("cost_usd")].flat();
  if (sums.length) return `Last time: ${sums.join(", ")}.`;
  return "Each calls an agent or a server, and no earlier cost is known.";
}
