// Turns the daemon's places into the editor's locations.

import { readFileSync, statSync } from "node:fs";
import * as vscode from "vscode";

import type { Case, Place, Verdict } from "./daemon/protocol";
import { printable, reason } from "./wording";

const MAX_FILE_BYTES = 8 << 20;
const ID_KEY = /^["']?id["']?\s*:/;
const CLASS = /^\s*class\s+([^\s(:[]+)/;
/** The editor cuts a range off at the end of its line. */
const LINE_END = 1 << 20;

/** A project's files, as the editor names them. */
export interface Files {
  uri(path: string): vscode.Uri;
  path(uri: vscode.Uri): string;
}

export interface Finding {
  location: vscode.Location;
  message: string;
}

export const splitLines = (text: string) => text.split(/\r\n?|\n/);

/** The line that names the check in a check's file, counted from 0. */
export function idLine(lines: readonly string[]): number {
  return Math.max(
    0,
    lines.findIndex((line) => ID_KEY.test(line)),
  );
}

/** It reads each file once, so make one for each redraw. */
export class Locator {
  private readonly files = new Map<string, string[] | undefined>();

  constructor(private readonly project: Files) {}

  /** Each place of a failure. With none in a file that exists: the case's file, or the check's. */
  findings(verdict: Verdict, subject: Verdict | Case): Finding[] {
    const placed = subject.locations.flatMap((place) => {
      const location = this.locate(place);
      return location ? [{ location, message: printable(place.message) || reason(subject) }] : [];
    });
    if (placed.length) return placed;
    const isFile = "id" in subject && verdict.case_kind === "file";
    const own = isFile ? this.locate({ path: subject.id, line: null, column: null }) : undefined;
    return [{ location: own ?? this.definition(verdict), message: reason(subject) }];
  }

  /** Where the class of the method on a line begins, both from 0. It is -1 if there is none. */
  classLine(path: string, name: string, methodLine: number): number {
    const lines = this.lines(this.project.uri(path)) ?? [];
    const isIt = (line: string) => CLASS.exec(line)?.[1] === name;
    const above = lines.slice(0, methodLine).findLastIndex(isIt);
    // A method that it inherits comes before it.
    return above < 0 ? lines.findIndex(isIt) : above;
  }

  definition(verdict: Verdict): vscode.Location {
    const uri = this.project.uri(verdict.source_path);
    const line = idLine(this.lines(uri) ?? []);
    return new vscode.Location(uri, new vscode.Range(line, 0, line, LINE_END));
  }

  /** Undefined for a folder or a missing file, where an editor has nowhere to show anything. */
  locate({ path, line, column }: Omit<Place, "message">): vscode.Location | undefined {
    const uri = this.project.uri(path ?? "");
    const lines = this.lines(uri);
    if (!lines) return undefined;
    const row = Math.max((line ?? 1) - 1, 0);
    const text = lines[row];
    if (!column || text === undefined) {
      const indent = Math.max(text?.search(/\S/) ?? 0, 0);
      return new vscode.Location(uri, new vscode.Range(row, indent, row, indent + LINE_END));
    }
    // The daemon counts code points, and the editor UTF-16 units. It marks the word at a position.
    const before = Array.from(text.slice(0, 2 * column)).slice(0, column - 1);
    return new vscode.Location(uri, new vscode.Position(row, before.join("").length));
  }

  isAsOnDisk(document: vscode.TextDocument): boolean {
    const lines = this.lines(document.uri);
    return (
      lines?.length === document.lineCount &&
      lines.every((line, row) => line === document.lineAt(row).text)
    );
  }

  private lines({ fsPath }: vscode.Uri): string[] | undefined {
    if (!this.files.has(fsPath)) this.files.set(fsPath, readLines(fsPath));
    return this.files.get(fsPath);
  }
}

function readLines(path: string): string[] | undefined {
  try {
    const info = statSync(path);
    if (!info.isFile()) return undefined;
    return info.size > MAX_FILE_BYTES
      ? []
      : splitLines(new TextDecoder().decode(readFileSync(path)));
  } catch {
    return undefined;
  }
}
