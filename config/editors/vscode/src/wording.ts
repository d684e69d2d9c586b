// The phrases for verdicts, which are those of eb-client. All of them are safe to show.

import { stripVTControlCharacters } from "node:util";

import type { Case, Cause, Counts, Result, State, Usage, Verdict } from "./daemon/protocol";

export type Standing = Result | "skipped" | Exclude<State, "current">;

const CAUSES: Partial<Record<string, string>> = {
  new: "first run",
  definition: "its definition changed",
  changed: "an input changed",
  environment: "its settings or environment changed",
  expired: "its verdict expired",
  requested: "manual run",
};
// Controls drive terminals; the rest reorder or break the line around them.
const UNPRINTABLE = /(?![\t\n])[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

/** The status of a current verdict, else its state: an old status never passes for new. */
export function standing<Status extends Standing>(it: { state: State; status: Status | null }) {
  return it.state === "current" ? (it.status ?? "stale") : it.state;
}

export const isFailure = (it: Standing | null) => it === "failed" || it === "error";
export const isPending = (it: Standing) => it === "queued" || it === "running";

/** Why a check or a case ended as it did, also when it printed nothing. */
export function reason(it: Verdict | Case): string {
  if (it.reason) return printable(it.reason);
  const code = "exit_code" in it && it.exit_code;
  if (code) return `exited with status ${code} and printed nothing`;
  return it.status === "passed" ? "" : "no reason given";
}

export function cause({ kind, paths }: Cause): string {
  if (paths.length && (kind === "changed" || kind === "environment")) {
    return `${some(paths, 3)} changed`;
  }
  if (kind === "needs") return `${some(paths, 3)} ${paths.length > 1 ? "are" : "is"} not current`;
  return CAUSES[kind] ?? printable(kind);
}

/** Why a check or a case has no current verdict. */
export function whyOutdated(verdict: Verdict | Case): string {
  if (verdict.status) return `${cause(verdict.cause)}; last status: ${verdict.status}`;
  return verdict.cause.kind === "new" ? "has not run yet" : cause(verdict.cause);
}

/** Such as `12,340 tokens, $0.42`. Empty when neither is known. */
export function usage({ tokens, cost_usd: cost }: Usage): string {
  const parts = tokens == null ? [] : [plural(tokens, "token")];
  // Small amounts keep more digits, so that they do not read as nothing.
  const digits = { minimumFractionDigits: 2, maximumFractionDigits: cost && cost < 0.1 ? 6 : 2 };
  if (cost != null) parts.push(`$${cost.toLocaleString("en-US", digits)}`);
  return parts.join(", ");
}

/** Such as `1 failed, 20 pending, 5 passed`. */
export function progress(counts: Counts): string {
  const names = ["failed", "error", "pending", "stale", "passed", "skipped"] as const;
  const words = (name: keyof Counts) =>
    name === "error" ? plural(counts.error, name) : `${counts[name].toLocaleString("en-US")} ${name}`;
  return names
    .filter((name) => counts[name])
    .map(words)
    .join(", ");
}

export function duration(ms: number | null): string {
  return ms === null ? "" : ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`;
}

export function some(names: readonly string[], limit: number): string {
  const shown = printable(names.slice(0, limit).join(", "));
  return names.length <= limit ? shown : `${shown} and ${names.length - limit} more`;
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Without colour codes, and with other control characters spelled out. */
export function printableLines(text: string): string {
  return stripVTControlCharacters(text)
    .replaceAll("\r\n", "\n")
    .replace(UNPRINTABLE, (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export const printable = (text: string) => printableLines(text).replaceAll("\n", "\\n");

/** For a label, in which VS Code would draw `$(name)` as an icon. */
export const withoutIcons = (text: string) => printable(text).replace(/\$\([\w~-]+\)/g, "\\$&");

/** For a notification, in which VS Code would make `[text](command:name)` a link. */
export const withoutLinks = (text: string) => printableLines(text).replaceAll("](", "] (");
