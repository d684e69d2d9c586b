// A project's failures and problems, as squiggles and in the Problems panel.

import * as vscode from "vscode";

import { CONFIG } from "./daemon/paths";
import type { Problem } from "./daemon/protocol";
import { type Failing, failuresOf } from "./failures";
import { Locator } from "./locator";
import type { Project } from "./project";
import { printable } from "./wording";

interface Marks {
  severity: vscode.DiagnosticSeverity;
  entries: [vscode.Uri, vscode.Diagnostic][];
}

const Severity = vscode.DiagnosticSeverity;

export function showDiagnostics(project: Project): vscode.Disposable {
  const collection = vscode.languages.createDiagnosticCollection("eb-daemon");
  // What is unchanged keeps its marks, so that a save reads only the files that it concerns.
  let shown = new Map<object, Marks>();

  const redraw = (spoilt: Failing[] = []) => {
    const locator = new Locator(project);
    const [before, redone] = [shown, new Set(spoilt.map(({ subject }) => subject))];
    shown = new Map();
    for (const problem of project.mirror.problems) {
      shown.set(problem, before.get(problem) ?? ofProblem(problem, project, locator));
    }
    for (const failing of failuresOf(project.mirror)) {
      const marks = before.get(failing.subject);
      const holds = marks?.severity === severityOf(failing) && !redone.has(failing.subject);
      shown.set(failing.subject, holds ? marks : ofFailure(failing, locator));
    }
    const touched = new Map<string, [vscode.Uri, vscode.Diagnostic[]]>();
    for (const [uri] of [...onlyIn(before, shown), ...onlyIn(shown, before)]) {
      touched.set(uri.path, [uri, []]);
    }
    for (const { entries } of touched.size ? shown.values() : []) {
      for (const [uri, diagnostic] of entries) touched.get(uri.path)?.[1].push(diagnostic);
    }
    // File by file, since VS Code drops what one call has beyond about 1,000.
    for (const [uri, diagnostics] of touched.values()) collection.set(uri, diagnostics);
  };
  return vscode.Disposable.from(
    project.onDidChange(() => redraw()),
    project.onDidReload(redraw),
    collection,
  );
}

function onlyIn(these: Map<object, Marks>, those: Map<object, Marks>): Marks["entries"] {
  return [...these].flatMap(([key, marks]) => (those.get(key) === marks ? [] : marks.entries));
}

/** A check can pass though some of its cases fail. */
function severityOf({ verdict, subject }: Failing): vscode.DiagnosticSeverity {
  if (subject.state !== "current") return Severity.Hint;
  const isTolerated = verdict.state === "current" && verdict.status === "passed";
  return isTolerated ? Severity.Warning : Severity.Error;
}

/** A failure that is no longer current is a hint that says so. */
function ofFailure(failing: Failing, locator: Locator): Marks {
  const { verdict, subject } = failing;
  const severity = severityOf(failing);
  // A file is named by the place itself.
  const name = "id" in subject && verdict.case_kind !== "file" ? nameOf(subject.id, failing) : "";
  const prefix = `${severity === Severity.Hint ? "Out of date: " : ""}${name && `${name}: `}`;
  const entries = locator.findings(verdict, subject).map(({ location, message }) => {
    const diagnostic = create(location.range, prefix + message, severity);
    diagnostic.code = verdict.check_id;
    return [location.uri, diagnostic] satisfies Marks["entries"][number];
  });
  return { severity, entries };
}

function nameOf(caseId: string, { verdict }: Failing): string {
  return printable(verdict.case_kind === "test" ? caseId.replace(/^.*?::/s, "") : caseId);
}

function ofProblem(problem: Problem, project: Project, locator: Locator): Marks {
  const own = locator.locate(problem);
  const { uri, range } =
    own ??
    locator.locate({ path: CONFIG, line: null, column: null }) ??
    new vscode.Location(project.uri(""), new vscode.Position(0, 0));
  const message = own || !problem.path ? problem.message : `${problem.path}: ${problem.message}`;
  const severity = problem.severity === "error" ? Severity.Error : Severity.Warning;
  return { severity, entries: [[uri, create(range, printable(message), severity)]] };
}

function create(range: vscode.Range, message: string, severity: vscode.DiagnosticSeverity) {
  const diagnostic = new vscode.Diagnostic(range, message, severity);
  diagnostic.source = "eb-daemon";
  return diagnostic;
}
