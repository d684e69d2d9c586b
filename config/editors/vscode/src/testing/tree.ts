// The items of the Testing view: checks in their groups, each with the branch of its cases.

import * as vscode from "vscode";

import type { Changes } from "../daemon/mirror";
import type { Verdict } from "../daemon/protocol";
import type { Failing } from "../failures";
import { idLine, splitLines } from "../locator";
import type { Project } from "../project";
import { withoutIcons } from "../wording";
import { Branch } from "./branch";
import { descriptionOf, lookOf } from "./looks";
import type { Results, Row } from "./results";

const CHECK = "check:";
const GROUP = "group:";

/** Only items with it have a Run button. */
export const RUNNABLE = new vscode.TestTag("runnable");

/** A whole check, or some of its cases. */
export interface Target {
  check: string;
  cases?: string[];
}

interface CheckRow extends Row {
  verdict: Verdict;
}

export class Tree {
  private readonly checks = new Map<string, { row: CheckRow; branch: Branch }>();

  constructor(
    private readonly project: Project,
    private readonly controller: vscode.TestController,
    private readonly results: Results,
  ) {}

  get checkIds(): string[] {
    return [...this.checks.keys()];
  }

  /** Brings the items in line with the verdicts. Returns the rows to report. */
  update(changes: Changes): Row[] {
    const byTag = vscode.workspace.getConfiguration("ebDaemon").get("groupBy") === "tag";
    const wanted = [...changes].map(([id, caseIds]) => {
      const verdict = this.project.mirror.verdicts.get(id);
      const group = verdict && (byTag ? tagsOf(verdict) : folderOf(verdict));
      return { id, caseIds, verdict, group: group ?? "" };
    });
    // An item can change neither its file nor its parent.
    const misplaced = wanted.flatMap(({ id, verdict, group }) => {
      const known = this.checks.get(id);
      const [item, path] = [known?.row.item, verdict && this.project.uri(verdict.source_path).path];
      const fits = item?.uri?.path === path && (item?.parent?.id ?? GROUP) === GROUP + group;
      return known && !fits ? [known] : [];
    });
    this.results.retract(misplaced.flatMap(({ row, branch }) => [row, ...branch.clear()]));
    for (const { row } of misplaced) this.remove(row);
    const rows = wanted.flatMap(({ id, caseIds, verdict, group }) => {
      if (!verdict) return [];
      const { row, branch } = this.checks.get(id) ?? this.add(verdict, group);
      this.describe(row, verdict);
      return [row, ...branch.update(verdict, caseIds)];
    });
    this.countStale();
    return rows;
  }

  /** Puts the gutter icon of a check file that is open on its `id` line. */
  placeIcon(document: vscode.TextDocument): void {
    for (const { row } of this.checks.values()) {
      if (row.item.uri?.path === document.uri.path) placeIcon(row.item, document);
    }
  }

  placeIconsOfCases(): void {
    for (const { branch } of this.checks.values()) branch.placeIcons();
  }

  async open(item: vscode.TestItem): Promise<void> {
    await this.checkAround(item)?.branch.open(item);
  }

  /** What an item stands for. Nothing, if it is another project's. */
  targetsOf(item: vscode.TestItem): Target[] {
    if (item.id.startsWith(GROUP)) return [...item.children].flatMap(([, c]) => this.targetsOf(c));
    const known = this.checkAround(item);
    if (!known) return [];
    const check = known.row.verdict.check_id;
    if (known.row.item === item) return [{ check }];
    const cases = known.branch.nodeOf(item)?.caseIds;
    return cases ? [{ check, cases }] : [];
  }

  rowsOf({ check, cases }: Target): Row[] {
    const known = this.checks.get(check);
    return known ? (cases ? known.branch.rowsOf(cases) : [known.row]) : [];
  }

  rowsOfFailure({ verdict, subject }: Failing): Row[] {
    return this.rowsOf({ check: verdict.check_id, ...("id" in subject && { cases: [subject.id] }) });
  }

  dispose(): void {
    for (const { branch } of this.checks.values()) branch.clear();
  }

  private checkAround(item: vscode.TestItem) {
    let top = item;
    while (top.parent && !top.id.startsWith(CHECK)) top = top.parent;
    const known = this.checks.get(top.id.slice(CHECK.length));
    return known?.row.item === top ? known : undefined;
  }

  private add(verdict: Verdict, group: string) {
    const [id, uri] = [verdict.check_id, this.project.uri(verdict.source_path)];
    const item = this.controller.createTestItem(CHECK + id, withoutIcons(id), uri);
    item.sortText = `2 ${id}`;
    placeIcon(
      item,
      vscode.workspace.textDocuments.find((it) => it.uri.path === uri.path),
    );
    this.childrenOf(group).add(item);
    const look = () => lookOf(this.project, row.verdict, row.verdict);
    const row: CheckRow = { item, verdict, look };
    const branch = new Branch(this.project, this.controller, this.results, row, verdict);
    this.checks.set(id, { row, branch });
    return { row, branch };
  }

  private remove({ item: { id, parent }, verdict }: CheckRow): void {
    (parent?.children ?? this.controller.items).delete(id);
    if (parent?.children.size === 0) this.controller.items.delete(parent.id);
    this.checks.delete(verdict.check_id);
  }

  private childrenOf(group: string): vscode.TestItemCollection {
    const { items } = this.controller;
    if (!group) return items;
    let item = items.get(GROUP + group);
    if (!item) {
      item = this.controller.createTestItem(GROUP + group, withoutIcons(group));
      item.sortText = `1 ${group}`;
      item.tags = [RUNNABLE];
      items.add(item);
    }
    return item.children;
  }

  private describe(row: CheckRow, verdict: Verdict): void {
    row.verdict = verdict;
    row.item.description = descriptionOf(verdict, this.project.mirror.offline !== undefined);
    row.item.tags = [RUNNABLE, ...verdict.tags.map((tag) => new vscode.TestTag(tag))];
  }

  /** VS Code gives a group a green icon when its checks have either passed or been skipped. */
  private countStale(): void {
    const { verdicts } = this.project.mirror;
    for (const [id, group] of this.controller.items) {
      if (!id.startsWith(GROUP)) continue;
      const stale = this.targetsOf(group).filter((it) => verdicts.get(it.check)?.state === "stale");
      group.description = stale.length ? `${stale.length} stale` : "";
    }
  }
}

function placeIcon(item: vscode.TestItem, document: vscode.TextDocument | undefined): void {
  const line = document ? idLine(splitLines(document.getText())) : 0;
  item.range = new vscode.Range(line, 0, line, 0);
}

/** Without `eval_checks`, which every check's path has. */
function folderOf(verdict: Verdict): string {
  const folders = verdict.source_path.split("/").slice(0, -1);
  return folders.filter((name) => name !== "eval_checks").join("/");
}

/** One group for each set of tags, since a check that was listed twice would be counted twice. */
function tagsOf(verdict: Verdict): string {
  return verdict.tags.toSorted().join(", ");
}
