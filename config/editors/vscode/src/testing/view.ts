// One project's part of the Testing view: it joins the rows to the daemon and to the editor.

import * as vscode from "vscode";

import type { Changes } from "../daemon/mirror";
import { showErrors } from "../notices";
import type { Project } from "../project";
import { withoutIcons } from "../wording";
import { Alerts } from "./alerts";
import { Results } from "./results";
import { Runner } from "./runner";
import { RUNNABLE, type Target, Tree } from "./tree";

export class TestingView {
  readonly runner: Runner;
  private readonly tree: Tree;
  private readonly alerts: Alerts;
  private readonly results: Results;
  private readonly scope: vscode.Disposable;

  constructor(
    private readonly project: Project,
    readonly id: string,
  ) {
    const controller = vscode.tests.createTestController(id, `${withoutIcons(project.name)} checks`);
    const stop = () => void showErrors(() => this.runner.cancel());
    const results = (this.results = new Results(project, controller, stop));
    const tree = (this.tree = new Tree(project, controller, results));
    this.alerts = new Alerts(project, controller, results);
    this.runner = new Runner(project, (targets) => {
      results.awaitOutput(targets.flatMap((target) => tree.rowsOf(target)));
    });
    const run = (asked: vscode.TestRunRequest) => {
      results.noteClick(asked);
      void showErrors(() => this.runItems(asked));
    };
    controller.createRunProfile("Run", vscode.TestRunProfileKind.Run, run, true, RUNNABLE);
    controller.resolveHandler = (item) => item && tree.open(item);
    controller.refreshHandler = () => results.reportAll();
    this.scope = vscode.Disposable.from(
      project.onDidChange((changes) => this.update(changes)),
      project.onDidReload((failures) => {
        results.reportAgain(failures.flatMap((failing) => tree.rowsOfFailure(failing)));
      }),
      vscode.window.onDidChangeVisibleTextEditors(() => tree.placeIconsOfCases()),
      vscode.workspace.onDidOpenTextDocument((document) => tree.placeIcon(document)),
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        tree.placeIcon(document);
        // It has been saved, or read again.
        if (document.uri.scheme === "file" && !document.isDirty) tree.placeIconsOfCases();
      }),
      vscode.workspace.onDidChangeConfiguration((change) => {
        if (!change.affectsConfiguration("ebDaemon.groupBy")) return;
        this.update(new Map(tree.checkIds.map((check) => [check, new Set()])));
      }),
      tree,
      results,
      controller,
    );
  }

  /** What these items stand for in this project. */
  targetsOf(items: readonly vscode.TestItem[]): Target[] {
    return items.flatMap((item) => this.tree.targetsOf(item));
  }

  hasAlert(item: vscode.TestItem): boolean {
    return this.alerts.has(item);
  }

  dispose(): void {
    this.scope.dispose();
  }

  private update(changes: Changes): void {
    this.results.report([...this.tree.update(changes), ...this.alerts.update()]);
  }

  private async runItems({ include, exclude }: vscode.TestRunRequest): Promise<void> {
    const included = include && this.targetsOf(include);
    if ((await this.runner.run(included, this.targetsOf(exclude ?? []))) || !include) return;
    const where = withoutIcons(this.project.name);
    vscode.window.setStatusBarMessage(`Nothing needs to run in ${where}.`, 5000);
  }
}
