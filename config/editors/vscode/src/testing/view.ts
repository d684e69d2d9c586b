// One project's part of the Testing view, and the runs that are asked for there.

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";

import { request } from "../daemon/connection";
import type { Selection } from "../daemon/protocol";
import { requireTrust, showErrors } from "../notices";
import type { Project } from "../project";
import { plural, printable, some, withoutIcons, withoutLinks } from "../wording";
import { approved } from "./preview";
import { Results, Run } from "./results";
import { checkIdOf, checkIdsIn, Tree } from "./tree";

export class TestingView {
  private readonly controller: vscode.TestController;
  private readonly tree: Tree;
  private readonly results: Results;
  private readonly scope: vscode.Disposable;

  constructor(
    private readonly project: Project,
    readonly id: string,
  ) {
    const label = `${withoutIcons(project.name)} checks`;
    const controller = (this.controller = vscode.tests.createTestController(id, label));
    const tree = (this.tree = new Tree(project, controller));
    this.results = new Results(project, controller, tree, (checks) => {
      void showErrors(() => request(project.root, "cancel", { checks }));
    });
    const redraw = () =>
      this.update(new Set([...tree.checks.keys(), ...project.mirror.verdicts.keys()]));
    const run = (asked: vscode.TestRunRequest) => showErrors(() => this.runItems(asked));
    controller.createRunProfile("Run", vscode.TestRunProfileKind.Run, run, true);
    controller.refreshHandler = redraw;
    this.scope = vscode.Disposable.from(
      project.onDidChange((checkIds) => this.update(checkIds)),
      project.onDidReload((failures) => {
        this.results.report(failures.map((verdict) => verdict.check_id));
      }),
      vscode.workspace.onDidOpenTextDocument((document) => tree.placeIcon(document)),
      vscode.workspace.onDidChangeTextDocument(({ document }) => tree.placeIcon(document)),
      vscode.workspace.onDidChangeConfiguration((change) => {
        if (change.affectsConfiguration("ebDaemon.groupBy")) redraw();
      }),
      this.results,
      controller,
    );
  }

  /** The id of the check, if the item is one of this project's. */
  checkOf(item: vscode.TestItem): string | undefined {
    const id = checkIdOf(item);
    return id && this.tree.checks.get(id) === item ? id : undefined;
  }

  /** Returns whether there was any such check. */
  async runAll(which: "stale" | "failed"): Promise<boolean> {
    const selection = { [which]: true };
    const checks = await this.choose(selection);
    if (checks?.length) {
      const include = checks.flatMap((id) => this.tree.checks.get(id) ?? []);
      const run = this.open(new vscode.TestRunRequest(include));
      await this.run(run, { ...selection, checks }).finally(() => this.results.end(run));
    }
    return checks !== undefined;
  }

  dispose(): void {
    this.scope.dispose();
  }

  private update(checkIds: ReadonlySet<string>): void {
    this.tree.update(checkIds, (ids) => this.results.retract(ids));
    this.results.report(checkIds);
  }

  private async runItems(asked: vscode.TestRunRequest): Promise<void> {
    const included = asked.include && checkIdsIn(asked.include);
    if (included?.length === 0) return;
    // Before any waiting: VS Code has already given the run its place among the others.
    const run = this.open(asked);
    try {
      const checks = await this.choose({ checks: included }, checkIdsIn(asked.exclude ?? []));
      if (checks?.length) await this.run(run, { checks });
    } finally {
      await this.results.end(run);
    }
  }

  private open(asked: vscode.TestRunRequest): Run {
    return new Run(this.controller.createTestRun(asked, this.project.name, false), true);
  }

  /** Those of the selected checks that the user agrees to run. Undefined when none is selected. */
  private async choose(
    selection: Selection,
    excluded: string[] = [],
  ): Promise<string[] | undefined> {
    requireTrust("run checks");
    const plan = await request(this.project.root, "plan", selection);
    const checks = plan.checks.filter((verdict) => !excluded.includes(verdict.check_id));
    if (!checks.length) return undefined;
    const ids = checks.map((verdict) => verdict.check_id);
    // Its sums must not count what is excluded.
    const chosen =
      checks.length === plan.checks.length
        ? plan
        : await request(this.project.root, "plan", { ...selection, checks: ids });
    return (await approved(chosen, this.project.name)).map((verdict) => verdict.check_id);
  }

  private async run(run: Run, selection: Selection & { checks: string[] }): Promise<void> {
    const [{ root }, { token }, batch] = [this.project, run.testRun, randomUUID()];
    if (token.isCancellationRequested) return;
    this.results.enqueue(run, selection.checks);
    const cancelled = new Promise<undefined>((resolve) => {
      token.onCancellationRequested(() => resolve(undefined));
    });
    const status = await Promise.race([request(root, "run", { ...selection, batch }), cancelled]);
    if (!status) {
      await request(root, "cancel", { batch });
    } else if (status.batch?.left.length) {
      const { left, why_left: why, cases_left: casesLeft } = status.batch;
      const counts = Object.values(casesLeft);
      const cases = counts.reduce((a, b) => a + b, left.length - counts.length);
      const ofChecks = plural(left.length, "check");
      const checks = counts.length ? `${plural(cases, "case")} of ${ofChecks}` : ofChecks;
      const text = `${checks} did not run, because ${printable(why ?? "")}: ${some(left, 5)}`;
      void vscode.window.showWarningMessage(withoutLinks(text));
    }
    // The last verdicts come on the subscription, and may be a moment behind the reply.
    await this.project.mirror.caughtUp();
  }
}
