// The part of the socket's protocol that the extension uses. docs/protocol.md describes it.

export const PROTOCOL = 1;
export const OLDEST_VERSION = "0.2.0";

export interface Place {
  path: string | null;
  line: number | null;
  column: number | null;
  message: string;
}

export interface Problem extends Place {
  severity: "error" | "warning";
}

export interface Cause {
  kind: string;
  paths: string[];
}

export interface Usage {
  tokens?: number | null;
  cost_usd?: number | null;
}

/** A subject that a rule turned down. */
export interface Failure {
  subject: string;
  path: string;
  line: number | null;
  expected: unknown;
  got: unknown;
  message: string;
}

export type State = "current" | "queued" | "running" | "stale";
export type Result = "passed" | "failed" | "error";

export interface Verdict {
  check_id: string;
  type: string;
  description: string;
  source_path: string;
  tags: string[];
  state: State;
  status: Result | null;
  reason: string | null;
  exit_code: number | null;
  details: Usage & { failures?: Failure[] };
  locations: Place[];
  cause: Cause;
  duration_ms: number | null;
  cases: { total: number } | null;
  /** A run may cost money. */
  metered: boolean;
}

export interface Status {
  checks: Verdict[];
  problems: Problem[];
  batch?: Batch;
}

export interface Batch extends Usage {
  left: string[];
  why_left: string | null;
  cases_left: Record<string, number>;
}

export interface Plan {
  checks: Verdict[];
  batch: Batch;
  /** For the checks that are made of cases: those that would run. */
  cases: Record<string, { id: string; status: string | null }[]>;
}

export interface Output {
  stdout: string;
  stderr: string;
  prompt: string | null;
}

export interface InputGroup {
  area: string;
  folder: string | null;
  count: number;
  read: string[];
  looked_for: string[];
  listed: boolean;
}

export interface Call {
  tool: string;
  arguments: Record<string, unknown>;
  answer: string;
  difference: string | null;
}

export interface Explanation {
  cause: Cause;
  exact: boolean;
  inexact_because: string[];
  remedy: string | null;
  outputs: string[];
  programs: string[];
  groups: InputGroup[];
  calls: Call[];
}

/** An empty list of checks selects all of them. */
export interface Selection {
  checks?: string[];
  stale?: boolean;
  failed?: boolean;
}

type Nothing = Record<string, never>;

/** The arguments and the result of each operation. */
export interface Operations {
  hello: [Nothing, { project_root: string; protocol: number; version: string }];
  subscribe: [Nothing, Status];
  plan: [Selection, Plan];
  run: [Selection & { batch: string }, Status];
  cancel: [{ checks?: string[]; batch?: string }, { cancelled: string[] }];
  output: [{ check: string }, Output];
  explain: [{ check: string }, Explanation];
  stop: [Nothing, Nothing];
}

export type Event =
  | { event: "verdict"; verdict: Verdict }
  | { event: "removed"; check_id: string }
  | { event: "problems"; problems: Problem[] }
  | { event: "resync"; status: Status }
  | { event: "stopping" | "settled" | "incident" };

export type Reply =
  | { id: number | null; ok: true; result: unknown }
  | { id: number | null; ok: false; error: { code: string; message: string } };
