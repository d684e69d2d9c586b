// The output and the explanation of a check or a case, as plain text.

import type { Call, Case, Explanation, InputGroup, Output, Verdict } from "./daemon/protocol";
import * as wording from "./wording";

export function outputText(verdict: Verdict, subject: Verdict | Case, output: Output): string {
  const outdated = subject.state !== "current" && subject.status !== null;
  const parts = [
    heading(verdict, subject),
    ...(outdated ? ["Out of date: this is from an earlier run."] : []),
  ];
  for (const name of ["stdout", "stderr", "prompt"] as const) {
    if (output[name]) parts.push(`--- ${name} ---\n${output[name].trimEnd()}`);
  }
  return wording.printableLines(`${parts.join("\n\n")}\n`);
}

export function explanationText(
  verdict: Verdict,
  subject: Verdict | Case,
  explanation: Explanation,
): string {
  const { exact, inexact_because: because, remedy, groups, calls } = explanation;
  const sections = [
    [heading(verdict, subject), verdict.description.trim()],
    [`Cause: ${wording.cause(explanation.cause)}`],
    exact
      ? ["Inputs are exact: it depends on these alone."]
      : list("Inputs are not exact", because),
    remedy ? [remedy] : [],
    list("Calls", calls.map(callLine)),
    list("Inputs", groups.flatMap(groupLines)),
    list("Started", explanation.programs),
    list("Taken for its outputs, since they change in every run", explanation.outputs),
  ];
  const paragraphs = sections.filter((lines) => lines.length).map((lines) => lines.join("\n"));
  return wording.printableLines(`${paragraphs.join("\n\n")}\n`);
}

function heading(verdict: Verdict, subject: Verdict | Case): string {
  const name = verdict.check_id + ("id" in subject ? ` ${wording.printable(subject.id)}` : "");
  const notes =
    subject.state === "current"
      ? [wording.reason(subject), "details" in subject && wording.usage(subject.details)]
      : [wording.whyOutdated(subject)];
  return [`${name}: ${wording.standing(subject)}`, ...notes].filter(Boolean).join(" · ");
}

function list(title: string, lines: string[]): string[] {
  return lines.length ? [`${title}:`, ...lines.map((line) => `  ${wording.printable(line)}`)] : [];
}

function callLine(call: Call): string {
  const answer = call.difference ? `changed: ${call.difference}` : call.answer;
  return `${call.tool} ${JSON.stringify(call.arguments)}  (${answer})`;
}

function groupLines({ area, folder, count, read, looked_for, listed }: InputGroup): string[] {
  if (area === "project") return ["every file that is not ignored"];
  if (area === "environment" && read.includes("*")) return ["every variable"];
  if (area === "packages" || area === "system") {
    const names = area === "packages" && read.length ? `, in ${wording.some(read, 10)}` : "";
    return [`${area}: ${wording.plural(count, "path")}${names}`];
  }
  if (folder === null) return [`${area}: ${read.join(", ")}`];
  const prefix = folder === "." ? "" : `${folder}/`;
  return [
    ...(listed ? [`${folder}/  (its list of names)`] : []),
    ...read.map((name) => prefix + name),
    ...looked_for.map((name) => `${prefix}${name}  (looked for)`),
  ];
}
