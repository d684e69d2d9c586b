// How a check's cases nest, and what each group of them adds up to. Pure.
//
// Tests go by folder, file, class and function, and files by folder. Whatever then has too many
// children gets pages between, so that opening one row never makes more than a few hundred.

import type { CaseKind, Counts } from "../daemon/protocol";
import type { Standing } from "../wording";

export const MOST_CHILDREN = 500;

type Role = "check" | "folder" | "page" | "file" | "class" | "function" | "case";
type Step = [role: Role, name: string, label: string];

const WORST_FIRST = ["running", "queued", "error", "failed", "stale", "passed", "skipped"] as const;
const inOrder = new Intl.Collator("en", { numeric: true }).compare;

export class Node {
  children: Node[] = [];
  /** Of the cases below it. A case has none. */
  private tally?: Map<Standing, number>;
  private own?: Standing;

  /** `name` is unique among the check's nodes with this role. A case's is its id. */
  constructor(
    readonly role: Role,
    readonly name: string,
    readonly label: string,
    public parent?: Node,
  ) {}

  get key(): string {
    return `${this.role}:${this.name}`;
  }

  get standing(): Standing {
    return this.own ?? WORST_FIRST.find((it) => this.tally?.get(it)) ?? "stale";
  }

  get counts(): Counts {
    const of = (standing: Standing) => this.tally?.get(standing) ?? 0;
    const [passed, failed, error] = [of("passed"), of("failed"), of("error")];
    const pending = of("queued") + of("running");
    return { passed, failed, error, pending, skipped: of("skipped"), stale: of("stale") };
  }

  /** VS Code opens all that is below a row with a file once that file is shown. Pages stop it. */
  get isInFile(): boolean {
    const isPaged = this.children[0]?.role === "page";
    return !isPaged && !["check", "folder", "page"].includes(this.role);
  }

  get firstCase(): string {
    return this.children[0]?.firstCase ?? this.name;
  }

  get caseIds(): string[] {
    return this.role === "case" ? [this.name] : this.children.flatMap((it) => it.caseIds);
  }

  /** The topmost row at a case's line: its function, if that has parameters. */
  get atItsLine(): Node {
    const above = this.parent?.role === "page" ? this.parent.parent : this.parent;
    return above?.role === "function" ? above : this;
  }

  /** For a case. */
  count(standing: Standing): void {
    for (let above = this.parent; above && standing !== this.own; above = above.parent) {
      const tally = (above.tally ??= new Map<Standing, number>());
      if (this.own) tally.set(this.own, (tally.get(this.own) ?? 0) - 1);
      tally.set(standing, (tally.get(standing) ?? 0) + 1);
    }
    this.own = standing;
  }
}

export class Outline {
  readonly root = new Node("check", "", "");
  readonly cases = new Map<string, Node>();
  private readonly groups = new Map<string, Node>();

  constructor(kind: CaseKind, caseIds: Iterable<string>) {
    for (const id of caseIds) {
      let parent = this.root;
      for (const [role, name, label] of stepsTo(kind, id)) {
        const known = role === "case" ? undefined : this.groups.get(`${role}:${name}`);
        const node = known ?? this.keep(new Node(role, name, label, parent));
        if (!known) parent.children.push(node);
        parent = node;
      }
    }
    // A folder that holds them all says nothing.
    const { root } = this;
    while (root.children.length === 1 && root.children[0]?.role === "folder") {
      this.groups.delete(root.children[0].key);
      adopt(root, root.children[0].children);
    }
    for (const group of [root, ...this.groups.values()]) this.divide(group);
  }

  /** The one that stands for a node of an earlier outline. */
  find({ role, name, key }: Node): Node | undefined {
    return role === "case" ? this.cases.get(name) : this.groups.get(key);
  }

  private keep(node: Node): Node {
    if (node.role === "case") this.cases.set(node.name, node);
    else this.groups.set(node.key, node);
    return node;
  }

  private divide(group: Node): void {
    if (group.children.length <= MOST_CHILDREN) return;
    const sorted = group.children.sort((a, b) => inOrder(a.label, b.label));
    const pages: Node[] = [];
    for (let start = 0; start < sorted.length; start += MOST_CHILDREN) {
      const some = sorted.slice(start, start + MOST_CHILDREN);
      const label = [some[0], some.at(-1)].map((it) => it?.label.slice(0, 60)).join(" … ");
      const name = `${String(pages.length).padStart(3, "0")} ${group.key}`;
      pages.push(adopt(this.keep(new Node("page", name, label)), some));
    }
    adopt(group, pages);
  }
}

function adopt(parent: Node, children: Node[]): Node {
  for (const child of children) child.parent = parent;
  parent.children = children;
  return parent;
}

function stepsTo(kind: CaseKind, id: string): Step[] {
  if (kind === "example") return [["case", id, id]];
  // A file that could not be collected is a case too. Parameters can hold any text.
  const parts = kind === "test" ? /^(.*?)::([^[]*)(.*)$/s.exec(id) : null;
  const [, path = id, names = "", parameters = ""] = parts ?? [];
  const folders = nested("folder", "", path.split("/"), "/");
  const [, , file = path] = folders.pop() ?? [];
  if (!parts) return [...folders, ["case", id, file]];
  const classes = nested("class", `${path}::`, names.split("::"), "::");
  const [, name = id, label = id] = classes.pop() ?? [];
  const variants: Step[] = parameters ? [["function", name, label]] : [];
  const own: Step = ["case", id, label + parameters];
  return [...folders, ["file", path, file], ...classes, ...variants, own];
}

function nested(role: Role, prefix: string, labels: string[], separator: string): Step[] {
  return labels.map((label, at) => [role, prefix + labels.slice(0, at + 1).join(separator), label]);
}
