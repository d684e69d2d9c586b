// The rows at the top of the Testing view: files that could not be loaded, and a lost daemon.

import type * as vscode from "vscode";

import { CONFIG } from "../daemon/paths";
import type { Problem } from "../daemon/protocol";
import type { Project } from "../project";
import { printable, withoutIcons } from "../wording";
import { lookOfProblem } from "./looks";
import type { Results, Row } from "./results";

const NO_DAEMON = "noDaemon";

export class Alerts {
  private readonly broken = new Map<string, Row & { problem: Problem }>();

  constructor(
    private readonly project: Project,
    private readonly controller: vscode.TestController,
    private readonly results: Results,
  ) {}

  /** Returns the rows to report. */
  update(): Row[] {
    this.showLostDaemon();
    return this.showBrokenFiles();
  }

  has(item: vscode.TestItem): boolean {
    return this.controller.items.get(item.id) === item;
  }

  /** VS Code shows the view's welcome, which has a Start button, only while there are no rows. */
  private showLostDaemon(): void {
    const [{ offline, verdicts }, { items }] = [this.project.mirror, this.controller];
    if (!offline || !verdicts.size) {
      items.delete(NO_DAEMON);
      return;
    }
    const item = items.get(NO_DAEMON) ?? this.controller.createTestItem(NO_DAEMON, "");
    item.label = "$(debug-disconnect) No daemon";
    item.description = printable(offline);
    item.sortText = "0";
    items.add(item);
  }

  /** The daemon drops a broken check, and the rest would look as though all were well. */
  private showBrokenFiles(): Row[] {
    const errors = new Map<string, Problem>();
    for (const problem of this.project.mirror.problems) {
      const path = problem.path ?? "";
      if (problem.severity === "error" && !errors.has(path)) errors.set(path, problem);
    }
    const mended = [...this.broken].filter(([path]) => !errors.has(path));
    this.results.retract(mended.map(([, row]) => row));
    for (const [path, { item }] of mended) {
      this.controller.items.delete(item.id);
      this.broken.delete(path);
    }
    return [...errors].map(([path, problem]) => {
      const row = this.broken.get(path) ?? this.add(path, problem);
      row.problem = problem;
      row.item.description = printable(problem.message);
      return row;
    });
  }

  private add(path: string, problem: Problem) {
    const [label, uri] = [withoutIcons(path || this.project.name), this.project.uri(path || CONFIG)];
    const item = this.controller.createTestItem(`broken:${path}`, label, uri);
    item.sortText = `0 ${path}`;
    this.controller.items.add(item);
    const row = { item, problem, look: () => lookOfProblem(row.problem) };
    this.broken.set(path, row);
    return row;
  }
}
