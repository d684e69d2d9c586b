// A copy of one check's cases, put together from events and from the pages that fill their gaps.

import type { Case, CasePage } from "./protocol";

export class CaseList {
  readonly byId = new Map<string, Case>();
  /** By their last outcomes. */
  readonly failing = new Map<string, Case>();
  /** Rises whenever an id comes or goes. */
  shape = 0;
  /** While it loads: the ids whose state is known. A page may be older than an event. */
  private heard?: Set<string>;

  /** `onChange` gets the ids of the cases that have appeared, changed or gone. */
  constructor(private readonly onChange: (caseIds: string[]) => void) {}

  apply(cases: readonly Case[], removed: readonly string[]): void {
    for (const id of removed) {
      if (this.byId.delete(id)) this.shape++;
      this.failing.delete(id);
    }
    for (const each of cases) this.put(each);
    const ids = [...removed, ...cases.map(({ id }) => id)];
    for (const id of ids) this.heard?.add(id);
    this.onChange(ids);
  }

  /** For when events were missed. The cases stay, so that their rows do. It ends any `load`. */
  outdate(): void {
    this.heard = undefined;
    for (const each of this.byId.values()) this.put({ ...each, state: "stale" });
    this.onChange([...this.byId.keys()]);
  }

  async load(pageAt: (offset: number) => Promise<CasePage>): Promise<void> {
    const heard = (this.heard = new Set<string>());
    const unheard = () => [...this.byId.keys()].filter((id) => !heard.has(id));
    // Failures are listed first, so one that is fixed meanwhile makes the pages skip a case.
    for (let total = Infinity, known = -1; known < heard.size; ) {
      known = heard.size;
      let listed: Case[] = [];
      for (let offset = 0; offset < total; ) {
        const page = await pageAt(offset);
        if (this.heard !== heard) return;
        const isFirst = offset === 0;
        [total, offset] = [page.total, offset + page.cases.length];
        listed.push(...page.cases);
        // The first page has the failures. The rest go in at once, since each change is drawn.
        if (!isFirst && offset < total) continue;
        this.apply(
          listed.filter(({ id }) => !heard.has(id)),
          [],
        );
        listed = [];
      }
      if (this.byId.size - unheard().length >= total) break;
    }
    this.apply([], unheard());
    this.heard = undefined;
  }

  private put(each: Case): void {
    if (!this.byId.has(each.id)) this.shape++;
    this.byId.set(each.id, each);
    if (each.status === "failed" || each.status === "error") this.failing.set(each.id, each);
    else this.failing.delete(each.id);
  }
}
