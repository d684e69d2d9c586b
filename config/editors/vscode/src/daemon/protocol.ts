// The part of the socket's protocol that the extension uses. docs/protocol.md describes it.

export const PROTOCOL = 1;
export const OLDEST_VERSION = "0.2.0";
export const MOST_LISTED = 1000;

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

export type CaseKind = "test" | "file" | "example";
export type Counts = Record<Result | "skipped" | "pending" | "stale", number>;

export interface Source {
  path: string;
  line: number | null;
}

export interface Case {
  id: string;
  state: State;
  status: Result | "skipped" | null;
  reason: string | null;
  locations: Place[];
  cause: Cause;
  duration_ms: number | null;
  /** Only with `details`. */
  source?: Source | null;
}

export interface CasePage {
  total: number;
  cases: Case[];
}

export interface Verdict {
  check_id: string;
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
  cases: (Counts & { total: number }) | null;
  /** Set where the cases run by themselves, and have events. */
  case_kind?: CaseKind | null;
  /** A run may cost money. */
  metered: boolean;
  /** What a run would probably use: of its stale cases, if it has any. */
  estimate?: Usage | null;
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
  /** Of the one check. */
  cases?: string[];
  stale?: boolean;
  failed?: boolean;
}

interface CaseQuery {
  check: string;
  cases?: string[];
  file?: string;
  details?: boolean;
  look: boolean;
  offset?: number;
  limit: number;
}

type Nothing = Record<string, never>;

/** The arguments and the result of each operation. */
export interface Operations {
  hello: [Nothing, { project_root: string; protocol: number; version: string }];
  subscribe: [{ cases: boolean }, Status];
  plan: [Selection, Plan];
  run: [Selection & { batch: string }, Status];
  cancel: [Selection, { cancelled: string[] }];
  cases: [CaseQuery, CasePage];
  output: [{ check: string; case?: string }, Output];
  explain: [{ check: string; case?: string }, Explanation];
  stop: [Nothing, Nothing];
}

export type Event =
  | { event: "verdict"; verdict: Verdict }
  | { event: "cases"; check_id: string; cases: Case[]; removed: string[] }
  | { event: "removed"; check_id: string }
  | { event: "problems"; problems: Problem[] }
  | { event: "resync"; status: Status }
  | { event: "stopping" | "settled" | "incident" };

export type Reply =
  | { id: number | null; ok: true; result: unknown }
  | { id: number | null; ok: false; error: { code: string; message: string } };
