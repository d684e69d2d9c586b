// One project of the workspace: its daemon's verdicts, and its files as the editor names them.

import { basename, join, relative, resolve, sep } from "node:path";
import * as vscode from "vscode";

import { type Changes, Mirror } from "./daemon/mirror";
import type { Failing } from "./failures";
import { watchReloads } from "./reloads";

export class Project {
  readonly name: string;
  readonly mirror: Mirror;
  private readonly changes = new vscode.EventEmitter<Changes>();
  readonly onDidChange = this.changes.event;
  private readonly reloads = new vscode.EventEmitter<Failing[]>();
  /** Gives the failures that must be drawn again, since the editor has reloaded their file. */
  readonly onDidReload = this.reloads.event;
  private readonly watcher = watchReloads(this, (failures) => this.reloads.fire(failures));

  /** `folders` maps the real path of each of its workspace folders to the path that was opened. */
  constructor(
    readonly root: string,
    readonly folders: ReadonlyMap<string, string>,
  ) {
    this.name = basename(root);
    this.mirror = new Mirror(root, (changes) => this.changes.fire(changes));
  }

  /** The daemon resolves links, and the editor takes a file's two names for two files. */
  uri(path: string): vscode.Uri {
    const full = resolve(this.root, path);
    for (const [real, opened] of this.folders) {
      if (isWithin(real, full)) return vscode.Uri.file(join(opened, relative(real, full)));
    }
    return vscode.Uri.file(full);
  }

  /** As the daemon names the file. */
  path({ fsPath }: vscode.Uri): string {
    const [real, opened] = [...this.folders].find(([, it]) => isWithin(it, fsPath)) ?? [sep, sep];
    const full = join(real, relative(opened, fsPath));
    return isWithin(this.root, full) ? relative(this.root, full) : full;
  }

  dispose(): void {
    this.mirror.dispose();
    this.changes.dispose();
    this.watcher.dispose();
    this.reloads.dispose();
  }
}

const isWithin = (folder: string, path: string) => relative(folder, path).split(sep)[0] !== "..";
