// Notices failures whose marks the editor has spoilt by reading their file from the disk.
//
// When another program writes an open file, the verdict can come first. The editor then takes the
// new text for an edit: it pushes the squiggles aside, and removes the messages on those lines.

import * as vscode from "vscode";

import type { Mirror } from "./daemon/mirror";
import type { Verdict } from "./daemon/protocol";
import { type Files, Locator } from "./locator";
import { isFailure } from "./wording";

export function watchReloads(
  project: Files & { readonly mirror: Mirror },
  listener: (failures: Verdict[]) => void,
): vscode.Disposable {
  return vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
    if (!contentChanges.length || document.uri.scheme !== "file") return;
    const isHere = (path: string | null) => project.uri(path ?? "").path === document.uri.path;
    const failures = [...project.mirror.verdicts.values()].filter(
      ({ state, status, source_path, locations, details }) =>
        state === "current" &&
        isFailure(status) &&
        (isHere(source_path) ||
          [...locations, ...(details.failures ?? [])].some(({ path }) => isHere(path))),
    );
    // What the user types leaves the text unlike the disk's.
    if (failures.length && new Locator(project).isAsOnDisk(document)) listener(failures);
  });
}
