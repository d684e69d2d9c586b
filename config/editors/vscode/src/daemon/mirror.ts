// A copy of the daemon's status and cases, kept up to date from its events across restarts.

import { setTimeout as sleep } from "node:timers/promises";

import { CaseList } from "./caseList";
import { Connection, NO_DAEMON, request, STOPPED } from "./connection";
import { type Event, MOST_LISTED, type Problem, type Verdict } from "./protocol";

const RETRY_MS = 500;
const HEARTBEAT_MS = 2000;
const BATCH_MS = 10;

/** The checks that have appeared, changed or gone, each with those of its cases that have. */
export type Changes = ReadonlyMap<string, ReadonlySet<string>>;

/** Without a daemon, every verdict is stale. */
export class Mirror {
  readonly verdicts = new Map<string, Verdict>();
  problems: Problem[] = [];
  /** Why there is no daemon to hear from. Undefined while there is one. */
  offline: string | undefined = NO_DAEMON;
  private readonly lists = new Map<string, CaseList>();
  private changed = new Map<string, Set<string>>();
  private batch?: NodeJS.Timeout;
  private stream?: Connection;
  private disposed = false;

  constructor(
    private readonly root: string,
    private readonly onChange: (changes: Changes) => void,
  ) {
    void this.follow();
  }

  /** Undefined for a check whose cases, if it has any, do not run by themselves. */
  casesOf(checkId: string): CaseList | undefined {
    return this.verdicts.get(checkId)?.case_kind ? this.lists.get(checkId) : undefined;
  }

  dispose(): void {
    this.disposed = true;
    clearTimeout(this.batch);
    this.stream?.close();
  }

  private async follow(): Promise<void> {
    while (!this.disposed) {
      const fault = await this.subscribe().catch((error: unknown) => error as Error);
      this.goOffline(fault.message);
      await sleep(RETRY_MS);
    }
  }

  /** Returns when the subscription ends, with the reason. */
  private async subscribe(): Promise<Error> {
    const stream = (this.stream = await Connection.open(this.root));
    if (this.disposed) stream.close();
    void this.keepPinging(stream);
    // Events in the same chunk as the reply arrive before the reply's `await` resumes.
    const early: Event[] = [];
    stream.onEvent = (event) => early.push(event);
    try {
      const status = await stream.call("subscribe", { cases: true });
      this.offline = undefined;
      for (const event of [{ event: "resync", status } as const, ...early]) this.apply(event);
      stream.onEvent = (event) => this.apply(event);
      return await stream.closed;
    } finally {
      stream.close();
    }
  }

  /** On a second connection, since `subscribe` holds up its own while the engine is busy. */
  private async keepPinging(stream: Connection): Promise<void> {
    try {
      const pulse = await Connection.open(this.root);
      void stream.closed.then(() => pulse.close());
      for (;;) {
        await sleep(HEARTBEAT_MS);
        await pulse.ping();
      }
    } catch (error) {
      stream.close(error as Error);
    }
  }

  private apply(event: Event): void {
    if (this.offline) return;
    switch (event.event) {
      case "verdict":
        this.verdicts.set(event.verdict.check_id, event.verdict);
        this.announce([event.verdict.check_id]);
        break;
      case "cases":
        this.listOf(event.check_id).apply(event.cases, event.removed);
        break;
      case "removed":
        this.lists.delete(event.check_id);
        this.verdicts.delete(event.check_id);
        this.announce([event.check_id]);
        break;
      case "problems":
        this.problems = event.problems;
        this.announce([]);
        break;
      case "resync":
        this.announce(this.verdicts.keys());
        this.verdicts.clear();
        for (const verdict of event.status.checks) this.verdicts.set(verdict.check_id, verdict);
        this.problems = event.status.problems;
        this.announce(this.verdicts.keys());
        this.loadCases();
        break;
      case "stopping":
        this.goOffline(STOPPED);
    }
  }

  private listOf(checkId: string): CaseList {
    const list = this.lists.get(checkId) ?? new CaseList((ids) => this.announce([checkId], ids));
    this.lists.set(checkId, list);
    return list;
  }

  private loadCases(): void {
    for (const [check, list] of this.lists) {
      list.outdate();
      if (!this.casesOf(check)) this.lists.delete(check);
    }
    for (const { check_id: check, case_kind: kind } of this.verdicts.values()) {
      if (!kind) continue;
      const { stream } = this;
      const pageAt = (offset: number) =>
        request(this.root, "cases", { check, offset, limit: MOST_LISTED, look: false });
      // Unless the check has gone meanwhile, a new subscription tries again.
      this.listOf(check)
        .load(pageAt)
        .catch(async (error: unknown) => {
          await sleep(RETRY_MS);
          if (this.verdicts.has(check)) stream?.close(error as Error);
        });
    }
  }

  private goOffline(why: string): void {
    if (this.offline === why) return;
    const wasOnline = !this.offline;
    this.offline = why;
    this.problems = [];
    for (const [id, verdict] of this.verdicts)
      this.verdicts.set(id, { ...verdict, state: "stale" });
    for (const list of wasOnline ? this.lists.values() : []) list.outdate();
    this.announce(wasOnline ? this.verdicts.keys() : []);
  }

  /** Events come in bursts, and each redraw is a message to the window. */
  private announce(checkIds: Iterable<string>, caseIds: string[] = []): void {
    if (this.disposed) return;
    for (const check of checkIds) {
      const cases = this.changed.get(check) ?? new Set();
      for (const id of caseIds) cases.add(id);
      this.changed.set(check, cases);
    }
    this.batch ??= setTimeout(() => {
      const changed = this.changed;
      this.changed = new Map();
      this.batch = undefined;
      this.onChange(changed);
    }, BATCH_MS);
  }
}
