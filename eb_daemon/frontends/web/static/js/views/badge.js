// Badges. Only here does a status get its colour, and only while it can be believed.

import { h } from "../dom.js";
import { live } from "../live.js";

const MARKS = {
  passed: "M3.5 8.5l3 3 6-7",
  failed: "M4.5 4.5l7 7m0-7l-7 7",
  error: "M8 3.5v5.5m0 3.2v.1",
  running: "M13 8a5 5 0 1 1-5-5",
  queued: "M3.5 8h.1M8 8h.1M12.5 8h.1",
  stale: "M6 4v8m4-8v8",
  unchecked: "M4.5 8h7",
  skipped: "M4.5 8h7",
};

export function badge(tone, label = tone) {
  const mark = h("path", { d: MARKS[tone] });
  return h(
    "span.badge",
    { "data-tone": tone },
    tone in MARKS && h("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, mark),
    h("span", null, label),
  );
}

/** For anything that the daemon works out afresh: without it, we only know what was. */
export function liveBadge(tone, label = tone) {
  return live.connected ? badge(tone, label) : badge("unknown", `was ${label}`);
}

export function hasErrored({ status }) {
  return status !== "success" && status !== "running";
}

/** A run that crashed may break no rule, and still must not look like a success. */
export function runBadge(run) {
  if (run.status === "running") return liveBadge("running");
  if (hasErrored(run) && run.badge !== "failed") return liveBadge("error", run.status);
  return liveBadge(run.badge);
}

export function verdictBadge({ state, status }) {
  return liveBadge(state === "current" ? status : state);
}

/** Of a case, since a baseline. */
export function changeBadge(change) {
  if (!change) return null;
  const [tone, arrow] = change === "worse" ? ["failed", "↓"] : ["passed", "↑"];
  return h("span.badge.change", { "data-tone": tone }, `${arrow} ${change}`);
}
