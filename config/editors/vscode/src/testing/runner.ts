// Asks a project's daemon to run checks and cases, or to end their runs. Money is asked about first.

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";

import { request } from "../daemon/connection";
import type { Batch, Selection } from "../daemon/protocol";
import { requireTrust } from "../notices";
import type { Project } from "../project";
import { isPending, plural, printable, some, standing, withoutLinks } from "../wording";
import { approved, approvedToEnd } from "./preview";
import type { Target } from "./tree";

export class Runner {
  private cancellations = 0;

  /** `beforeRun` is told what is about to run. */
  constructor(
    private readonly project: Project,
    private readonly beforeRun: (targets: Target[]) => void,
  ) {}

  /** Without `included`, all but the manual checks. Returns whether any was to be run. */
  async run(included: Target[] | undefined, excluded: Target[], only: Selection = {}) {
    requireTrust("run checks");
    const [{ root, name }, runs] = [this.project, new Array<Selection>()];
    const targets = included ?? (await this.plannedBy(only));
    let isAny = false;
    for (const selection of selectionsOf(this.without(targets, excluded))) {
      const plan = await request(root, "plan", { ...only, ...selection });
      isAny ||= plan.checks.length > 0;
      const checks = (await approved(plan, name)).map((verdict) => verdict.check_id);
      if (checks.length) runs.push({ ...only, ...selection, checks });
    }
    await Promise.all(runs.map((selection) => this.start(selection)));
    return isAny;
  }

  /** Without `targets`, all. Returns the number of checks whose runs were ended. */
  async cancel(targets?: Target[]): Promise<number> {
    const { root, name, mirror } = this.project;
    const named = targets ?? [...mirror.verdicts.keys()].map((check): Target => ({ check }));
    const ids = new Set(named.map(({ check }) => check));
    const pending = [...mirror.verdicts.values()].filter(
      (verdict) => ids.has(verdict.check_id) && isPending(standing(verdict)),
    );
    const agreed = new Set((await approvedToEnd(pending, name)).map((it) => it.check_id));
    const selections = selectionsOf(named.filter(({ check }) => agreed.has(check)));
    this.cancellations += selections.length;
    const replies = await Promise.all(selections.map((it) => request(root, "cancel", it)));
    return replies.flatMap((reply) => reply.cancelled).length;
  }

  private async plannedBy(selection: Selection): Promise<Target[]> {
    const { checks } = await request(this.project.root, "plan", selection);
    return checks.map(({ check_id: check }) => ({ check }));
  }

  private without(targets: Target[], excluded: Target[]): Target[] {
    return targets.flatMap((target) => {
      const own = excluded.filter(({ check }) => check === target.check);
      if (!own.length) return [target];
      if (own.some(({ cases }) => !cases)) return [];
      const left = new Set(own.flatMap(({ cases }) => cases ?? []));
      const all = target.cases ?? this.project.mirror.casesOf(target.check)?.byId.keys() ?? [];
      const cases = [...all].filter((id) => !left.has(id));
      return cases.length ? [{ check: target.check, cases }] : [];
    });
  }

  private async start(selection: Selection): Promise<void> {
    const [{ checks = [], cases }, cancellations] = [selection, this.cancellations];
    this.beforeRun(checks.map((check) => ({ check, cases })));
    // Only a run with a name is told what it left out.
    const { batch } = await request(this.project.root, "run", { ...selection, batch: randomUUID() });
    if (batch?.left.length && cancellations === this.cancellations) warnOfLeft(batch);
  }
}

/** One for all the whole checks, and one for the cases of each other check. */
function selectionsOf(targets: Target[]): Selection[] {
  const whole = new Set(targets.flatMap(({ check, cases }) => (cases ? [] : check)));
  const parts = new Map<string, string[]>();
  for (const { check, cases } of targets) {
    if (cases && !whole.has(check)) parts.set(check, cases.concat(parts.get(check) ?? []));
  }
  const ofParts = [...parts].map(([check, cases]) => ({ checks: [check], cases }));
  return whole.size ? [{ checks: [...whole] }, ...ofParts] : ofParts;
}

function warnOfLeft({ left, why_left: why, cases_left: casesLeft }: Batch): void {
  const counts = Object.values(casesLeft);
  const cases = counts.reduce((a, b) => a + b, left.length - counts.length);
  const ofChecks = plural(left.length, "check");
  const checks = counts.length ? `${plural(cases, "case")} of ${ofChecks}` : ofChecks;
  const text = `${checks} did not run, because ${printable(why ?? "")}: ${some(left, 5)}`;
  void vscode.window.showWarningMessage(withoutLinks(text));
}
