// Read-only documents with the output or explanation of a check or a case, which follow its verdict.

import * as vscode from "vscode";

import { request } from "./daemon/connection";
import type { Case, Verdict } from "./daemon/protocol";
import { explanationText, outputText } from "./texts";
import { printable } from "./wording";
import type { Workspace } from "./workspace";

const SCHEME = "eb-daemon";

export interface Subject {
  kind: "output" | "explanation";
  root: string;
  check: string;
  case?: string;
}

interface Found {
  verdict: Verdict;
  /** The verdict itself, or the case. */
  own: Verdict | Case;
}

export async function openDocument(subject: Subject): Promise<void> {
  const name = [subject.check, subject.case && printable(subject.case)].filter(Boolean).join("/");
  const path = `/${name} (${subject.kind})`;
  const uri = vscode.Uri.from({ scheme: SCHEME, path, query: JSON.stringify(subject) });
  await vscode.window.showTextDocument(uri, { preview: true });
}

export function provideDocuments(workspace: Workspace): vscode.Disposable {
  const changes = new vscode.EventEmitter<vscode.Uri>();
  const shown = new Map<string, Verdict | Case | undefined>();

  function find({ root, check, case: caseId }: Subject): Found | undefined {
    const mirror = workspace.projects.find((it) => it.project.root === root)?.project.mirror;
    const verdict = mirror?.offline ? undefined : mirror?.verdicts.get(check);
    const own = caseId === undefined ? verdict : mirror?.casesOf(check)?.byId.get(caseId);
    return verdict && own && { verdict, own };
  }

  async function provideTextDocumentContent(uri: vscode.Uri): Promise<string> {
    const subject = subjectOf(uri);
    for (;;) {
      const found = find(subject);
      const text = await textOf(subject, found).catch((error: unknown) => (error as Error).message);
      if (differ(find(subject)?.own, found?.own)) continue;
      shown.set(uri.query, found?.own);
      return text;
    }
  }

  return vscode.Disposable.from(
    changes,
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      onDidChange: changes.event,
      provideTextDocumentContent,
    }),
    workspace.onDidChange(() => {
      for (const { uri } of vscode.workspace.textDocuments) {
        if (uri.scheme !== SCHEME) continue;
        if (differ(find(subjectOf(uri))?.own, shown.get(uri.query))) changes.fire(uri);
      }
    }),
  );
}

const subjectOf = (uri: vscode.Uri) => JSON.parse(uri.query) as Subject;

/** While a check runs, its counts move all the time, and its text says only that it runs. */
function differ(one?: Verdict | Case, other?: Verdict | Case): boolean {
  return one !== other && !(one?.state === "running" && other?.state === "running");
}

async function textOf({ kind, root, ...asked }: Subject, found?: Found): Promise<string> {
  const what = asked.case === undefined ? "the check" : "this case of";
  if (!found) return `No running daemon has ${what} ${asked.check}.`;
  return kind === "output"
    ? outputText(found.verdict, found.own, await request(root, "output", asked))
    : explanationText(found.verdict, found.own, await request(root, "explain", asked));
}
