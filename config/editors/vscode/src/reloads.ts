// Notices failures whose marks the editor has spoilt by reading their file from the disk.
//
// When another program writes an open file, the verdict can come first. The editor then takes the
// new text for an edit: it pushes the squiggles aside, and removes the messages on those lines.

import * as vscode from "vscode";

import type { Mirror } from "./daemon/mirror";
import { type Failing, failuresOf } from "./failures";
import { type Files, Locator } from "./locator";

export function watchReloads(
  project: Files & { readonly mirror: Mirror },
  listener: (failures: Failing[]) => void,
): vscode.Disposable {
  return vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
    if (!contentChanges.length || document.uri.scheme !== "file") return;
    const here = project.path(document.uri);
    const failures = [...failuresOf(project.mirror)].filter(({ verdict, subject }) => {
      const own = "id" in subject ? [{ path: subject.id }] : (subject.details.failures ?? []);
      const places = [{ path: verdict.source_path }, ...subject.locations, ...own];
      return subject.state === "current" && places.some(({ path }) => path === here);
    });
    // What the user types leaves the text unlike the disk's.
    if (failures.length && new Locator(project).isAsOnDisk(document)) listener(failures);
  });
}
