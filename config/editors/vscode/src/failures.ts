// Which failures a project has: those of its checks, and of their cases as each one ends.

import type { Mirror } from "./daemon/mirror";
import type { Case, Verdict } from "./daemon/protocol";
import { isFailure } from "./wording";

/** The Problems panel gets slow with many more. */
const MOST_CASES_OF_A_CHECK = 2000;

export interface Failing {
  verdict: Verdict;
  /** The verdict itself, or one of its cases. It may be out of date. */
  subject: Verdict | Case;
}

export function* failuresOf(mirror: Mirror): Generator<Failing> {
  for (const verdict of mirror.offline ? [] : mirror.verdicts.values()) {
    if (failsByItself(verdict, mirror)) yield { verdict, subject: verdict };
    for (const subject of failingCases(verdict, mirror, MOST_CASES_OF_A_CHECK)) {
      yield { verdict, subject };
    }
  }
}

export function* failingCases(verdict: Verdict, mirror: Mirror, most: number): Generator<Case> {
  for (const each of mirror.casesOf(verdict.check_id)?.failing.values() ?? []) {
    if (most-- <= 0) return;
    yield each;
  }
}

/** Whether it has a failure that is no case's, as when a suite cannot be collected. */
export function failsByItself(verdict: Verdict, mirror: Mirror): boolean {
  if (!isFailure(verdict.status)) return false;
  for (const { status } of failingCases(verdict, mirror, Infinity)) {
    if (status === verdict.status) return false;
  }
  return true;
}
