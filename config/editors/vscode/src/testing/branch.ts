// The rows below one check. There can be 100,000 cases, so only the wanted ones get a row.
//
// Wanted are: all of a small check's; the children of what is open; the first failures; and, for
// their gutter icons, the cases of the files that are on screen or that a failure leads to. A row
// stays until its case goes.

import * as vscode from "vscode";

import type { Case, CaseKind, Source, Verdict } from "../daemon/protocol";
import { failingCases } from "../failures";
import { Locator } from "../locator";
import type { Project } from "../project";
import { isPending, progress, standing, withoutIcons } from "../wording";
import { descriptionOf, lookOf } from "./looks";
import { MOST_CHILDREN, type Node, Outline } from "./outline";
import type { Look, Results, Row } from "./results";
import { casesIn, sourcesOf } from "./sources";

const MOST_ICONS_IN_A_FILE = 1000;
const MOST_FILES_AHEAD = 10;
const LONGEST_LABEL = 300;

interface CaseRow extends Row {
  node: Node;
  /** It has lacked rows for some children, so VS Code cannot work out its state. */
  speaksForItself: boolean;
}

export class Branch {
  private outline = new Outline("example", []);
  private outlined?: { list: unknown; shape?: number; kind: CaseKind };
  /** By their nodes' keys. */
  private readonly rows = new Map<string, CaseRow>();
  private readonly opened = new Set<string>();
  private hasFilesToPlace = false;
  private readonly filesAhead = new Set<string>();
  private growing = Promise.resolve();
  private isGrowthDue = false;

  constructor(
    private readonly project: Project,
    private readonly controller: vscode.TestController,
    private readonly results: Results,
    private readonly top: Row,
    private verdict: Verdict,
  ) {}

  /** Returns the rows to report. New ones come later, once their places are known. */
  update(verdict: Verdict, caseIds: Iterable<string>): Row[] {
    const [list, before] = [this.project.mirror.casesOf(verdict.check_id), this.outlined];
    const now = { list, shape: list?.shape, kind: verdict.case_kind ?? "example" };
    const isReshaped =
      !before || before.list !== list || before.shape !== now.shape || before.kind !== now.kind;
    // Rows of a dataset can move with no case changing, which shows only as a new verdict.
    const hasSettled = verdict !== this.verdict && !isPending(standing(verdict));
    const isRetagged = verdict.tags.join() !== this.verdict.tags.join();
    [this.verdict, this.outlined] = [verdict, now];
    const ids = isReshaped ? [...(list?.byId.keys() ?? [])] : caseIds;
    if (isReshaped) this.outline = new Outline(now.kind, ids);
    const changed = new Set<Node>();
    for (const id of ids) {
      const [node, each] = [this.outline.cases.get(id), list?.byId.get(id)];
      if (each) node?.count(standing(each));
      for (let at = node; at && !changed.has(at); at = at.parent) changed.add(at);
    }
    if (isReshaped) {
      this.keepRowsThatFit();
      this.filesAhead.clear();
    }
    const rows = [...this.rows.values()].filter(({ node }) => isRetagged || changed.has(node));
    for (const row of rows) this.describe(row);
    this.hasFilesToPlace ||= isReshaped || hasSettled;
    void this.grow();
    return rows;
  }

  /** For when other files are on screen, or their lines may have moved. */
  placeIcons(): void {
    this.hasFilesToPlace = true;
    void this.grow();
  }

  async open(item: vscode.TestItem): Promise<void> {
    const node = this.nodeOf(item);
    if (node) this.opened.add(node.key);
    await this.grow();
  }

  nodeOf(item: vscode.TestItem): Node | undefined {
    return [...this.rows.values()].find((row) => row.item === item)?.node;
  }

  rowsOf(caseIds: string[]): Row[] {
    return caseIds.flatMap((id) => this.rows.get(this.outline.cases.get(id)?.key ?? "") ?? []);
  }

  /** Returns the rows that it had. */
  clear(): Row[] {
    const rows = [...this.rows.values()];
    this.outline = new Outline("example", []);
    this.rows.clear();
    return rows;
  }

  /** An item can change neither its parent nor its file. Parents come first in `rows`. */
  private keepRowsThatFit(): void {
    const gone = [];
    for (const [key, row] of this.rows) {
      const node = this.outline.find(row.node);
      if (node && this.rowAbove(node) === row.parent && node.isInFile === row.node.isInFile) {
        row.node = node;
      } else {
        gone.push(row);
        this.rows.delete(key);
      }
    }
    this.results.retract(gone);
    for (const { item, parent } of gone) parent?.item.children.delete(item.id);
  }

  private rowAbove({ parent }: Node): Row | undefined {
    return parent?.parent ? this.rows.get(parent.key) : this.top;
  }

  /** One round at a time. One that fails has lost the daemon, whose return brings another. */
  private grow(): Promise<void> {
    if (this.isGrowthDue || !this.outline.cases.size) return this.growing;
    this.isGrowthDue = true;
    const round = async () => {
      this.isGrowthDue = false;
      if (!this.project.mirror.offline) await this.addWanted();
    };
    return (this.growing = this.growing.then(round).catch(() => undefined));
  }

  private async addWanted(): Promise<void> {
    const files = this.hasFilesToPlace ? filesOnScreen() : [];
    this.hasFilesToPlace = false;
    const lacking = new Set<Node>();
    const want = (node: Node | undefined) => {
      if (!node?.parent || this.rows.has(node.key)) return;
      want(node.parent);
      lacking.add(node);
    };
    const listed = [...files.map((uri) => this.project.path(uri)), ...this.newFilesAhead()];
    for (const path of this.isSmall ? [] : new Set(listed)) (await this.nodesIn(path)).forEach(want);
    for (const node of this.wanted()) want(node);
    const paths = new Set(files.map(({ path }) => path));
    const moving = [...this.rows.values()].filter(({ item }) => paths.has(item.uri?.path ?? ""));
    const nodes = [...lacking, ...moving.map(({ node }) => node)];
    const ids = nodes.filter((node) => node.isInFile).map((node) => node.firstCase);
    const sources = await sourcesOf(this.project.root, this.verdict.check_id, ids);

    const [locator, added] = [new Locator(this.project), new Set<CaseRow>()];
    for (const node of nodes) {
      // After a change to the outline, the next round adds what is still wanted.
      if (this.outline.find(node) !== node) {
        this.hasFilesToPlace ||= files.length > 0;
        continue;
      }
      const source = node.isInFile ? sources.get(node.firstCase) : undefined;
      const row = this.rows.get(node.key) ?? this.add(node, source);
      if (row && lacking.has(node)) added.add(row);
      if (row && source) row.item.range = rangeOf(node, source, locator);
    }
    for (const row of added) this.describe(row);
    this.results.report(added);
  }

  private get isSmall(): boolean {
    return this.outline.cases.size <= MOST_CHILDREN;
  }

  private get firstFailures(): Case[] {
    return [...failingCases(this.verdict, this.project.mirror, MOST_CHILDREN)];
  }

  /** New rows need a new run, which would close the message that a click has just opened. */
  private newFilesAhead(): string[] {
    const paths = new Set(this.firstFailures.flatMap(({ locations }) => locations[0]?.path ?? []));
    const fresh = [...paths].slice(0, MOST_FILES_AHEAD).filter((it) => !this.filesAhead.has(it));
    for (const path of fresh) this.filesAhead.add(path);
    return fresh;
  }

  /** An only child counts as open, since VS Code may run it in its parent's place. */
  private *wanted(): Generator<Node | undefined> {
    if (this.isSmall) yield* this.outline.cases.values();
    for (const { id } of this.firstFailures) yield this.outline.cases.get(id);
    const open = [this.outline.root];
    for (const { node } of this.rows.values()) if (this.opened.has(node.key)) open.push(node);
    for (const { children } of open) {
      yield* children;
      if (children.length === 1) open.push(...children);
    }
  }

  private async nodesIn(path: string): Promise<Set<Node>> {
    const nodes = new Set<Node>();
    for await (const id of casesIn(this.project.root, this.verdict.check_id, path)) {
      const node = this.outline.cases.get(id)?.atItsLine;
      if (node && nodes.add(node).size >= MOST_ICONS_IN_A_FILE) break;
    }
    return nodes;
  }

  private add(node: Node, source: Source | undefined): CaseRow | undefined {
    const parent = this.rowAbove(node);
    if (!parent) return undefined;
    // As JSON it has no NUL, which VS Code puts between the ids of a path.
    const id = `${node.role === "case" ? "case" : "cases"}:${JSON.stringify(node.key)}`;
    const uri = source && this.project.uri(source.path);
    const item = this.controller.createTestItem(id, labelOf(node), uri);
    item.canResolveChildren = node.role !== "case";
    if (node.role === "page") item.sortText = node.name;
    const row: CaseRow = { item, parent, node, speaksForItself: false, look: () => this.look(row) };
    this.rows.set(node.key, row);
    parent.item.children.add(item);
    return row;
  }

  private describe(row: CaseRow): void {
    const { item, node } = row;
    const each = this.caseOf(node);
    const isOffline = this.project.mirror.offline !== undefined;
    item.label = labelOf(node);
    item.description = each ? descriptionOf(each, isOffline) : progress(node.counts);
    item.tags = this.top.item.tags;
  }

  private look(row: CaseRow): Look | undefined {
    const each = this.caseOf(row.node);
    if (each) return lookOf(this.project, this.verdict, each);
    row.speaksForItself ||= row.item.children.size !== row.node.children.length;
    return row.speaksForItself ? { standing: row.node.standing } : undefined;
  }

  private caseOf({ role, name }: Node) {
    const list = role === "case" ? this.project.mirror.casesOf(this.verdict.check_id) : undefined;
    return list?.byId.get(name);
  }
}

const labelOf = ({ label }: Node) => withoutIcons(label.slice(0, LONGEST_LABEL));

/** In a file with unsaved edits, VS Code has moved the icons along, and the disk is behind. */
function filesOnScreen(): vscode.Uri[] {
  const documents = new Set(vscode.window.visibleTextEditors.map(({ document }) => document));
  return [...documents].filter((it) => it.uri.scheme === "file" && !it.isDirty).map((it) => it.uri);
}

/** `source` is that of the node's first case. */
function rangeOf(node: Node, { path, line }: Source, locator: Locator): vscode.Range | undefined {
  const own = (line ?? 1) - 1;
  const row = node.role === "class" ? locator.classLine(path, node.label, own) : own;
  return node.role === "file" || row < 0 ? undefined : new vscode.Range(row, 0, row, 0);
}
