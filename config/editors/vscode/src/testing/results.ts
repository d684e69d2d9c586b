// Reports verdicts as test runs, which are the only way to give an item its icon.
//
// VS Code shows an item's state from the newest run that has it, takes no change to a state that
// has ended in a run, and forgets all runs but the last 128. So a check joins a run when it leaves
// its last verdict, only ever a newer one than before, and leaves with its next verdict.
//
// Once it has 128 runs, ours or not, each new one also makes it stop listening to the one before.
// So only the newest run is told anything, and what an overtaken run showed is reported again.

import * as vscode from "vscode";

import { request } from "../daemon/connection";
import type { Verdict } from "../daemon/protocol";
import { Locator } from "../locator";
import type { Project } from "../project";
import { outputText } from "../texts";
import { isFailure, isPending, standing } from "../wording";
import { failureMessages } from "./messages";
import type { Tree } from "./tree";

const REPORT_AGAIN_AFTER_RUNS = 64;
const RUNS_KEPT = 128;
const CLICK_DELAY_MS = 2000;
const AGE_CHECK_MS = 2000;
const MAX_OUTPUTS = 50;

/** Over all projects, since they share VS Code's list of runs. */
let runsOpened = 0;
let lastOpenedAt = 0;

export class Run {
  readonly number = ++runsOpened;
  readonly checks = new Set<string>();
  readonly pending = new Set<string>();
  outputsLeft = MAX_OUTPUTS;
  /** Ends when the outputs that were asked for have been added. */
  outputs = Promise.resolve();

  constructor(
    readonly testRun: vscode.TestRun,
    readonly isRequested: boolean,
  ) {
    // A run gets its place at the click, of which we hear later. So the last may have overtaken it.
    const isJustAfter = Date.now() - lastOpenedAt < CLICK_DELAY_MS;
    if (isRequested && isJustAfter && runsOpened > RUNS_KEPT) runsOpened++;
    lastOpenedAt = Date.now();
  }
}

export class Results {
  private readonly lastRuns = new Map<string, Run>();
  /** The open runs of checks that started by themselves, or for another client, oldest first. */
  private automatic: Run[] = [];
  /** The checks of runs that were overtaken, and have since ended. */
  private readonly unheard = new Set<string>();
  private readonly timer = setInterval(() => this.reportForgotten(), AGE_CHECK_MS);

  constructor(
    private readonly project: Project,
    private readonly controller: vscode.TestController,
    private readonly tree: Tree,
    private readonly cancel: (checkIds: string[]) => void,
  ) {}

  /** Shows where these checks stand now. */
  report(checkIds: Iterable<string>): void {
    const ids = [...checkIds].filter((id) => this.tree.checks.has(id));
    const canStay = (id: string) => {
      const run = this.lastRuns.get(id);
      return run?.pending.has(id) && !isOvertaken(run);
    };
    const outside = ids.filter((id) => !canStay(id));
    if (outside.length) {
      const run = this.automaticRunFor(outside);
      // If it is new, it has just overtaken the run of the others.
      this.join(
        run,
        ids.filter((id) => !canStay(id)),
      );
    }
    const locator = new Locator(this.project);
    for (const id of ids) {
      const verdict = this.project.mirror.verdicts.get(id);
      if (verdict) this.show(verdict, locator);
    }
    this.endIdleRuns();
  }

  /** For items that are about to go. VS Code would keep their messages in the editor. */
  retract(checkIds: string[]): void {
    if (!checkIds.length) return;
    const run = this.automaticRunFor(checkIds);
    this.join(run, checkIds);
    for (const item of this.itemsOf(checkIds)) run.testRun.skipped(item);
    for (const id of checkIds) run.pending.delete(id);
  }

  /** Shows the next verdicts of these checks in a run that the user asked for. */
  enqueue(run: Run, checkIds: string[]): void {
    const ids = checkIds.filter((id) => this.tree.checks.has(id) && this.isNewer(run, id));
    this.join(run, ids);
    for (const item of this.itemsOf(ids)) run.testRun.enqueued(item);
    this.endIdleRuns();
  }

  /** Ends a run. Its checks that are still pending carry on in another. */
  async end(run: Run): Promise<void> {
    const left = [...run.pending];
    run.pending.clear();
    this.automatic = this.automatic.filter((each) => each !== run);
    if (left.length) this.report(left);
    await run.outputs;
    run.testRun.end();
    if (isOvertaken(run)) for (const id of run.checks) this.unheard.add(id);
  }

  dispose(): void {
    clearInterval(this.timer);
    for (const run of new Set([...this.automatic, ...this.lastRuns.values()])) {
      run.pending.clear();
      run.testRun.end();
    }
  }

  private join(run: Run, checkIds: string[]): void {
    const known = this.itemsOf(checkIds.filter((id) => this.lastRuns.has(id)));
    if (known.length) this.controller.invalidateTestResults(known);
    for (const id of checkIds) {
      this.lastRuns.get(id)?.pending.delete(id);
      this.lastRuns.set(id, run);
      run.checks.add(id);
      run.pending.add(id);
    }
  }

  private show(verdict: Verdict, locator: Locator): void {
    const id = verdict.check_id;
    const [run, item] = [this.lastRuns.get(id), this.tree.checks.get(id)];
    if (!run || !item) return;
    const [now, duration] = [standing(verdict), verdict.duration_ms ?? undefined];
    if (now === "queued") run.testRun.enqueued(item);
    else if (now === "running") run.testRun.started(item);
    else if (now === "stale") run.testRun.skipped(item);
    else if (now === "passed") run.testRun.passed(item, duration);
    else if (now === "failed")
      run.testRun.failed(item, failureMessages(verdict, locator), duration);
    else run.testRun.errored(item, failureMessages(verdict, locator), duration);
    if (!isPending(now)) run.pending.delete(id);
    if (isFailure(now) || (now === "passed" && run.isRequested)) this.addOutput(run, item, verdict);
  }

  /** One at a time and not for all, since each has the daemon look at the disk. */
  private addOutput(run: Run, item: vscode.TestItem, verdict: Verdict): void {
    const append = (text: string) => {
      run.testRun.appendOutput(`${text}\n`.replaceAll("\n", "\r\n"), undefined, item);
    };
    const check = verdict.check_id;
    if (run.outputsLeft-- <= 0) {
      append(`${check}: use "eb-daemon: Show Check Output".`);
      return;
    }
    run.outputs = run.outputs.then(async () => {
      const output = await request(this.project.root, "output", { check }).catch(() => undefined);
      // Otherwise it may be a later run's.
      const stillHolds = this.project.mirror.verdicts.get(check) === verdict;
      if (output && stillHolds) append(outputText(verdict, { ...output, prompt: null }));
    });
  }

  private automaticRunFor(checkIds: string[]): Run {
    const newest = this.automatic.at(-1);
    if (newest && !isOvertaken(newest) && checkIds.every((id) => this.isNewer(newest, id))) {
      return newest;
    }
    // As a continuous run it opens no panel, and unpersisted it does not come back after a reload.
    const asked = new vscode.TestRunRequest(undefined, undefined, undefined, true, true);
    const run = new Run(this.controller.createTestRun(asked, this.project.name, false), false);
    run.testRun.token.onCancellationRequested(() => {
      if (!run.pending.size) return;
      this.cancel([...run.pending]);
      void this.end(run);
    });
    this.automatic.push(run);
    return run;
  }

  private isNewer(run: Run, checkId: string): boolean {
    return run.number > (this.lastRuns.get(checkId)?.number ?? 0);
  }

  private endIdleRuns(): void {
    for (const run of this.automatic) if (!run.pending.size) void this.end(run);
  }

  private reportForgotten(): void {
    const old = [...this.lastRuns].filter(([, run]) => isOld(run));
    for (const [id, run] of old) {
      run.pending.delete(id);
      this.lastRuns.delete(id);
    }
    // A pending check is reported with its next verdict.
    const ended = [...this.unheard].filter((id) => !this.lastRuns.get(id)?.pending.has(id));
    this.unheard.clear();
    const again = new Set([...old.map(([id]) => id), ...ended]);
    if (again.size) this.report(again);
  }

  private itemsOf(checkIds: string[]): vscode.TestItem[] {
    return checkIds.flatMap((id) => this.tree.checks.get(id) ?? []);
  }
}

const isOvertaken = (run: Run) => run.number < runsOpened;
const isOld = (run: Run) => runsOpened - run.number > REPORT_AGAIN_AFTER_RUNS;
