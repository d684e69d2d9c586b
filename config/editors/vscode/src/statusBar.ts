// The counts of all projects in the status bar, and the context keys that menus depend on.

import * as vscode from "vscode";

import type { Verdict } from "./daemon/protocol";
import type { Project } from "./project";
import { isFailure, isPending, plural, printable, standing } from "./wording";
import type { Workspace } from "./workspace";

export function showStatusBar(workspace: Workspace): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("counts", vscode.StatusBarAlignment.Left, 10);
  item.name = "eb-daemon";
  item.command = "ebDaemon.showMenu";
  const context = new Map<string, boolean>();

  const listener = workspace.onDidChange(() => {
    const projects = workspace.projects.map(({ project }) => project);
    const counts = count(projects);
    const isBad = counts.problem + counts.failed + counts.error + counts.failing > 0;
    item.text = `$(${iconFor(counts, isBad)}) Checks: ${summary(counts, projects.length)}`;
    item.backgroundColor = isBad
      ? new vscode.ThemeColor("statusBarItem.errorBackground")
      : undefined;
    item.tooltip = projects.map(tooltipLine).join("\n");
    if (projects.length) item.show();
    else item.hide();

    const keys = {
      hasProject: projects.length,
      hasStale: counts.stale,
      hasStopped: counts.stopped,
    };
    for (const [key, number] of Object.entries(keys)) {
      if (context.get(key) === number > 0) continue;
      context.set(key, number > 0);
      void vscode.commands.executeCommand("setContext", `ebDaemon.${key}`, number > 0);
    }
  });
  return vscode.Disposable.from(listener, item);
}

type Counts = ReturnType<typeof count>;

function count(projects: Project[]) {
  const checks = { failed: 0, error: 0, failing: 0, pending: 0, stale: 0, passed: 0 };
  const counts = { problem: 0, ...checks, stopped: 0 };
  for (const { mirror } of projects) {
    if (mirror.offline) {
      counts.stopped++;
      continue;
    }
    counts.problem += mirror.problems.filter((it) => it.severity === "error").length;
    for (const verdict of mirror.verdicts.values()) {
      const now = standing(verdict);
      counts[isPending(now) ? (failsSoFar(verdict) ? "failing" : "pending") : now]++;
    }
  }
  return counts;
}

/** Its status alone may be that of an earlier run. */
function failsSoFar({ cases, status }: Verdict): boolean {
  return cases !== null && cases.failed + cases.error > 0 && isFailure(status);
}

function summary({ stopped, ...counts }: Counts, projects: number): string {
  if (stopped === projects) return "no daemon";
  const parts = Object.entries(counts)
    .filter(([, number]) => number)
    .map(([name, number]) =>
      name === "problem" || name === "error"
        ? plural(number, name)
        : `${number.toLocaleString("en-US")} ${name}`,
    );
  if (stopped) parts.push(`no daemon for ${plural(stopped, "project")}`);
  return parts.join(", ") || "none found";
}

function iconFor(counts: Counts, isBad: boolean): string {
  if (counts.pending || counts.failing) return "sync~spin";
  if (isBad) return "error";
  if (counts.stopped) return "debug-disconnect";
  if (counts.stale) return "history";
  return counts.passed ? "pass" : "beaker";
}

function tooltipLine(project: Project): string {
  return printable(`${project.name}: ${project.mirror.offline ?? summary(count([project]), 1)}`);
}
