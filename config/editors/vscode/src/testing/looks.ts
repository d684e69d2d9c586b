// How the row of a check, a case or a broken file looks: its state, its words and its messages.

import * as vscode from "vscode";

import { request } from "../daemon/connection";
import type { Case, Failure, Problem, Verdict } from "../daemon/protocol";
import { failsByItself } from "../failures";
import type { Locator } from "../locator";
import type { Project } from "../project";
import { outputText } from "../texts";
import * as wording from "../wording";
import type { Look } from "./results";

export function lookOf(project: Project, verdict: Verdict, subject: Verdict | Case): Look {
  const look = { standing: wording.standing(subject), of: subject };
  // Its cases have the messages and the outputs.
  const isMereSum = subject === verdict && project.mirror.casesOf(verdict.check_id);
  if (isMereSum && !failsByItself(verdict, project.mirror)) return look;
  const asked = { check: verdict.check_id, case: "id" in subject ? subject.id : undefined };
  return {
    ...look,
    messages: (locator) => failureMessages(verdict, subject, locator),
    output: async () => {
      const output = await request(project.root, "output", asked);
      return outputText(verdict, subject, { ...output, prompt: null });
    },
  };
}

export function lookOfProblem(problem: Problem): Look {
  const message = () => new vscode.TestMessage(wording.printable(problem.message));
  return {
    standing: "error",
    of: problem,
    messages: (locator) => [at(locator.locate(problem), message())],
  };
}

/** What stands beside its name. A narrow view cuts it short, so the cost comes first. */
export function descriptionOf(subject: Verdict | Case, isOffline: boolean): string {
  if (isOffline) return "stale: no daemon";
  const [now, verdict] = [wording.standing(subject), "id" in subject ? undefined : subject];
  if (now === "stale") {
    const { tokens, cost_usd } = (verdict?.metered && verdict.estimate) || {};
    const cost = wording.usage(cost_usd == null ? { tokens } : { cost_usd });
    return `stale${cost && `, about ${cost} to run`}: ${wording.whyOutdated(subject)}`;
  }
  const counts = verdict?.case_kind && verdict.cases && wording.progress(verdict.cases);
  if (wording.isPending(now)) return counts ?? "";
  // VS Code gives it the icon of its worst case.
  if (counts && now === "passed" && verdict.cases?.failed) return `passed, with ${counts}`;
  const hasReason = wording.isFailure(now) || (now === "skipped" && subject.reason !== null);
  // The duration of a check with cases is only that of the last.
  const duration = !counts && wording.duration(subject.duration_ms);
  return [counts, hasReason && wording.reason(subject), duration].filter(Boolean).join(" · ");
}

function failureMessages(verdict: Verdict, subject: Verdict | Case, locator: Locator) {
  const failures = subject === verdict ? (verdict.details.failures ?? []) : [];
  if (failures.length) {
    return failures.map((failure) => {
      const location = locator.locate({ ...failure, column: null });
      return at(location ?? locator.definition(verdict), comparison(failure));
    });
  }
  // Without a place, VS Code puts a case's message at the case.
  if (subject !== verdict && !subject.locations.length) {
    return [new vscode.TestMessage(wording.reason(subject))];
  }
  const findings = locator.findings(verdict, subject);
  return findings.map(({ location, message }) => at(location, new vscode.TestMessage(message)));
}

function comparison({ subject, expected, got, message }: Failure): vscode.TestMessage {
  const text = wording.printable(`${subject}: ${message}`);
  // A rule that could not decide compared nothing.
  if (expected === null && got === null) return new vscode.TestMessage(text);
  // What a rule expects is mostly a phrase, such as `1-5`, which quotes would only clutter.
  const isPhrase = typeof expected === "string";
  const wanted = isPhrase ? wording.printableLines(expected) : literal(expected);
  return vscode.TestMessage.diff(text, wanted, literal(got));
}

const literal = (value: unknown) => wording.printableLines(JSON.stringify(value, null, 2));

function at(location: vscode.Location | undefined, message: vscode.TestMessage) {
  message.location = location;
  return message;
}
