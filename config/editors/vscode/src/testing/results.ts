// Reports how rows stand as test runs, which are the only way to give a row its icon.
//
// VS Code shows a row's state from the newest run that has it, takes no change to a state that has
// ended in a run, and forgets all runs but the last 128. Once it has that many, each new one also
// makes it stop listening to the one before.
//
// So a project has at most one open run, which is told things only while it is the newest. When
// it is not, or a row that has ended in it changes, a new one takes over its pending rows, and
// its failures, since the editor shows the messages of the newest run alone.

import * as vscode from "vscode";

import { Locator } from "../locator";
import type { Project } from "../project";
import { isFailure, isPending, type Standing } from "../wording";

const REPORT_AGAIN_AFTER_RUNS = 64;
const AGE_CHECK_MS = 2000;
const MAX_OUTPUTS = 50;
const MOST_FAILURES_CARRIED = 100;

export interface Look {
  standing: Standing;
  /** The verdict, case or problem. A new one is a new result, even with the same standing. */
  of?: object;
  messages?: (locator: Locator) => vscode.TestMessage[];
  output?: () => Promise<string>;
}

export interface Row {
  readonly item: vscode.TestItem;
  readonly parent?: Row;
  /** Undefined while VS Code can work it out from the row's children. */
  look(): Look | undefined;
}

/** Over all projects, since they share VS Code's list of runs. */
let runsOpened = 0;

class Run {
  readonly number = ++runsOpened;
  readonly pending = new Set<Row>();
  outputsLeft = MAX_OUTPUTS;

  constructor(readonly testRun: vscode.TestRun) {}
}

export class Results {
  private readonly shown = new Map<Row, Look & { run: number }>();
  private run?: Run;
  /** Reports that the window may have got after a click of which we have yet to hear. */
  private readonly unconfirmed = new Set<Row[]>();
  private lastAsked?: vscode.TestRunRequest;
  /** Rows whose next output is wanted even if they pass. */
  private readonly awaited = new WeakSet<Row>();
  private outputs = Promise.resolve();
  private outputsDue = 0;
  private readonly timer = setInterval(() => this.reportForgotten(), AGE_CHECK_MS);

  constructor(
    private readonly project: Project,
    private readonly controller: vscode.TestController,
    private readonly onStop: () => void,
  ) {}

  /** Shows those of these rows that have changed. */
  report(rows: Iterable<Row>): void {
    this.reportAgain([...rows].filter((row) => differ(this.shown.get(row), row.look())));
  }

  reportAgain(rows: Row[]): void {
    if (rows.length) this.tell(new Map(rows.map((row) => [row, row.look()])));
  }

  reportAll(): void {
    this.reportAgain([...this.shown.keys()]);
  }

  /** For rows that are about to go. VS Code would keep their messages in the editor. */
  retract(rows: Row[]): void {
    const marked = rows.filter((row) => {
      const standing = this.shown.get(row)?.standing ?? "stale";
      return isFailure(standing) || isPending(standing);
    });
    if (marked.length) this.tell(new Map(marked.map((row) => [row, { standing: "stale" }])));
    for (const row of rows) {
      this.shown.delete(row);
      this.run?.pending.delete(row);
    }
    this.endIfIdle();
  }

  /** VS Code opens a run of its own for a click. That stays empty, but has overtaken ours. */
  noteClick(asked: vscode.TestRunRequest): void {
    runsOpened++;
    this.lastAsked = asked;
    const doubtful = [...this.unconfirmed, [...(this.run?.pending ?? [])]].flat();
    this.reportAgain(doubtful.filter((row) => this.shown.has(row)));
  }

  awaitOutput(rows: Row[]): void {
    for (const row of rows) this.awaited.add(row);
  }

  dispose(): void {
    clearInterval(this.timer);
    this.end();
  }

  private tell(looks: Map<Row, Look | undefined>): void {
    let { run } = this;
    const hasEnded = (row: Row) => {
      return this.shown.get(row)?.run === run?.number && !run?.pending.has(row);
    };
    if (!run || run.number < runsOpened || [...looks.keys()].some(hasEnded)) {
      const failing = [...this.shown].filter(([, { standing }]) => isFailure(standing));
      const carried = failing.slice(0, MOST_FAILURES_CARRIED).map(([row]) => row);
      for (const row of [...(run?.pending ?? []), ...carried]) {
        if (!looks.has(row)) looks.set(row, row.look());
      }
      this.end();
      run = this.run = this.open();
    }
    // A row's own state is lost once a newer run has one of its children.
    for (const { parent } of looks.keys()) {
      if (!parent || looks.has(parent) || this.shown.get(parent)?.run === run.number) continue;
      looks.set(parent, parent.look());
    }
    const locator = new Locator(this.project);
    for (const [row, look] of looks) if (look) this.show(run, row, look, locator);
    this.confirm([...looks.keys()]);
    this.endIfIdle();
  }

  private show(run: Run, row: Row, look: Look, locator: Locator): void {
    const [{ testRun }, { item }, { standing }] = [run, row, look];
    // VS Code opens the last message at a click. It gets no durations, since it never drops one.
    const messages = () => look.messages?.(locator).toReversed() ?? [];
    if (standing === "queued") testRun.enqueued(item);
    else if (standing === "running") testRun.started(item);
    else if (standing === "passed") testRun.passed(item);
    else if (standing === "failed") testRun.failed(item, messages());
    else if (standing === "error") testRun.errored(item, messages());
    else testRun.skipped(item);

    const isNew = differ(this.shown.get(row), look);
    this.shown.set(row, { ...look, run: run.number });
    if (isPending(standing)) {
      run.pending.add(row);
    } else {
      run.pending.delete(row);
      const isAwaited = isNew && this.awaited.delete(row) && standing === "passed";
      if (isAwaited || (isNew && isFailure(standing))) this.addOutput(run, row, look);
    }
  }

  /** One at a time and not for all, since each has the daemon look at the disk. */
  private addOutput(run: Run, row: Row, { output, of }: Look): void {
    if (!output) return;
    const append = (text: string, item?: vscode.TestItem) => {
      this.run?.testRun.appendOutput(`${text}\n`.replaceAll("\n", "\r\n"), undefined, item);
    };
    if (run.outputsLeft-- === 0) append('For further outputs, use "Show Check Output" on a row.');
    if (run.outputsLeft < 0) return;
    // Otherwise it may be a later run's.
    const stillHolds = () => this.shown.get(row)?.of === of;
    this.outputsDue++;
    this.outputs = this.outputs.then(async () => {
      const text = this.run && stillHolds() && (await output().catch(() => undefined));
      if (text && stillHolds()) append(text, row.item);
      this.outputsDue--;
      this.endIfIdle();
    });
  }

  /** Messages keep their order, so we hear of any earlier click before the window answers. */
  private confirm(rows: Row[]): void {
    this.unconfirmed.add(rows);
    const forget = () => this.unconfirmed.delete(rows);
    vscode.commands.executeCommand("setContext", "ebDaemon.hasResults", true).then(forget, forget);
  }

  private open(): Run {
    // With the last click's items, Rerun Last Run repeats that click. As a continuous run it opens
    // no panel, and unpersisted it does not come back after a reload.
    const { include, exclude, profile } = this.lastAsked ?? {};
    const asked = new vscode.TestRunRequest(include, exclude, profile, true, true);
    const run = new Run(this.controller.createTestRun(asked, this.project.name, false));
    run.testRun.token.onCancellationRequested(() => {
      if (run !== this.run) return;
      // VS Code will end it, whatever the user lets go on. It may still be cancelling all runs.
      setImmediate(() => {
        if (run === this.run) {
          this.end();
          this.reportAgain([...run.pending]);
        }
        this.onStop();
      });
    });
    return run;
  }

  private endIfIdle(): void {
    if (!this.run?.pending.size && !this.outputsDue) this.end();
  }

  private end(): void {
    this.run?.testRun.end();
    this.run = undefined;
  }

  private reportForgotten(): void {
    const old = [...this.shown].filter(([, { run }]) => runsOpened - run > REPORT_AGAIN_AFTER_RUNS);
    this.reportAgain(old.map(([row]) => row));
  }
}

function differ(before: Look | undefined, now: Look | undefined): boolean {
  if (!now || before?.standing !== now.standing) return now !== undefined;
  return (now.standing === "passed" || isFailure(now.standing)) && before.of !== now.of;
}
