// The commands of the palette, the menus and the status bar.

import * as vscode from "vscode";

import { NO_DAEMON, request } from "./daemon/connection";
import { openDocument, type Subject } from "./documents";
import { showErrors } from "./notices";
import { Dashboards, startDaemon } from "./programs";
import { plural, standing, withoutIcons } from "./wording";
import type { OpenProject, Workspace } from "./workspace";

export function registerCommands(workspace: Workspace): vscode.Disposable {
  const dashboards = new Dashboards();
  const commands: Record<string, (...items: vscode.TestItem[]) => Promise<unknown>> = {
    start: (item) => start(workspace, item),
    stop: () => inOneOf(rootsOf(served(workspace)), (root) => request(root, "stop", {})),
    runStale: () => runAll(workspace, "stale"),
    runFailed: () => runAll(workspace, "failed"),
    cancel: () => cancel(workspace),
    cancelItem: (...items) => cancel(workspace, items),
    explain: (item) => show(workspace, "explanation", item),
    showOutput: (item) => show(workspace, "output", item),
    openDashboard: () => inOneOf(candidateRoots(workspace), (root) => dashboards.open(root)),
    toggleGrouping,
    showMenu: () => showMenu(workspace),
  };
  const registered = Object.entries(commands).map(([name, action]) =>
    vscode.commands.registerCommand(`ebDaemon.${name}`, (...items: vscode.TestItem[]) =>
      showErrors(() => workspace.search().then(() => action(...items))),
    ),
  );
  return vscode.Disposable.from(dashboards, ...registered);
}

const rootsOf = (projects: OpenProject[]) => projects.map(({ project }) => project.root);

/** The projects that have a daemon, of which there must be one. */
function served({ projects }: Workspace): OpenProject[] {
  const online = projects.filter(({ project }) => !project.mirror.offline);
  if (!online.length) throw new Error(projects[0]?.project.mirror.offline ?? NO_DAEMON);
  return online;
}

/** With no sign of a project, any folder may be one: its checks can lie at any depth. */
function candidateRoots({ projects }: Workspace): string[] {
  const folders = vscode.workspace.workspaceFolders ?? [];
  if (!folders.length) throw new Error("Open a project's folder first.");
  return projects.length ? rootsOf(projects) : folders.map(({ uri }) => uri.fsPath);
}

async function inOneOf(roots: string[], action: (root: string) => PromiseLike<unknown>) {
  const choices = roots.map((root) => ({ label: withoutIcons(root), root }));
  const placeHolder = "Which project?";
  const choice =
    roots.length > 1 ? await vscode.window.showQuickPick(choices, { placeHolder }) : choices[0];
  if (choice) await action(choice.root);
}

async function start(workspace: Workspace, item?: vscode.TestItem): Promise<void> {
  const offline = workspace.projects.filter(({ project }) => project.mirror.offline);
  const clicked = offline.filter(({ testing }) => item && testing.hasAlert(item));
  const stopped = clicked.length ? clicked : offline;
  const progress = { location: vscode.ProgressLocation.Window, title: "Starting eb-daemon" };
  await inOneOf(stopped.length ? rootsOf(stopped) : candidateRoots(workspace), (root) =>
    vscode.window.withProgress(progress, () => startDaemon(root)),
  );
  await workspace.search();
}

async function runAll(workspace: Workspace, which: "stale" | "failed"): Promise<void> {
  const found = await Promise.all(
    served(workspace).map(({ testing }) => testing.runner.run(undefined, [], { [which]: true })),
  );
  if (!found.includes(true))
    void vscode.window.showInformationMessage(`There are no ${which} checks.`);
}

async function cancel(workspace: Workspace, items?: vscode.TestItem[]): Promise<void> {
  let count = 0;
  for (const { testing } of served(workspace)) {
    count += await testing.runner.cancel(items && testing.targetsOf(items));
  }
  vscode.window.setStatusBarMessage(`Cancelled ${plural(count, "run")}.`, 5000);
}

/** For the item of a menu; else for a check that the user picks, the open file's coming first. */
async function show(workspace: Workspace, kind: Subject["kind"], item?: vscode.TestItem) {
  const projects = served(workspace);
  for (const { project, testing } of projects) {
    const [target] = testing.targetsOf(item ? [item] : []);
    if (!target) continue;
    await openDocument({ kind, root: project.root, check: target.check, case: target.cases?.[0] });
    return;
  }
  const openPath = vscode.window.activeTextEditor?.document.uri.path;
  const choices = projects.flatMap(({ project }) =>
    [...project.mirror.verdicts.values()].map((verdict) => ({
      label: withoutIcons(verdict.check_id),
      description:
        standing(verdict) + (projects.length > 1 ? ` in ${withoutIcons(project.name)}` : ""),
      detail: withoutIcons(verdict.description.trim()),
      subject: { kind, root: project.root, check: verdict.check_id },
      isOpen: project.uri(verdict.source_path).path === openPath,
    })),
  );
  choices.sort((a, b) => Number(b.isOpen) - Number(a.isOpen));
  const options = { placeHolder: "Which check?", matchOnDescription: true };
  const choice = await vscode.window.showQuickPick(choices, options);
  if (choice) await openDocument(choice.subject);
}

async function toggleGrouping(): Promise<void> {
  const settings = vscode.workspace.getConfiguration("ebDaemon");
  const isGlobal = settings.inspect("groupBy")?.workspaceValue === undefined;
  await settings.update("groupBy", settings.get("groupBy") === "tag" ? "folder" : "tag", isGlobal);
}

async function showMenu({ projects }: Workspace): Promise<void> {
  const stopped = projects.filter(({ project }) => project.mirror.offline).length;
  const whenStopped = [{ label: "$(play) Start Daemon", command: "ebDaemon.start" }];
  const whenServed = [
    { label: "$(beaker) Show Checks", command: "workbench.view.testing.focus" },
    { label: "$(history) Run Stale Checks", command: "ebDaemon.runStale" },
    { label: "$(run-errors) Run Failed Checks", command: "ebDaemon.runFailed" },
    { label: "$(circle-slash) Cancel Running Checks", command: "ebDaemon.cancel" },
    { label: "$(question) Explain Check", command: "ebDaemon.explain" },
    { label: "$(dashboard) Open Dashboard", command: "ebDaemon.openDashboard" },
    { label: "$(debug-stop) Stop Daemon", command: "ebDaemon.stop" },
  ];
  const choices = [
    ...(stopped ? whenStopped : []),
    ...(stopped < projects.length ? whenServed : []),
  ];
  const choice = await vscode.window.showQuickPick(choices, { placeHolder: "eb-daemon" });
  if (choice) await vscode.commands.executeCommand(choice.command);
}
