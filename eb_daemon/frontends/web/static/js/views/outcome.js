// What a check and a case show alike: their buttons, reason, places and output.

import { cancel, isPaid, run } from "../commands.js";
import { h } from "../dom.js";
import { cause, number, place } from "../format.js";
import { live } from "../live.js";
import { button, code, listing, section, table } from "./parts.js";

export function isPending({ state }) {
  return state === "queued" || state === "running";
}

export function isCurrent({ state }) {
  return live.connected && state === "current";
}

/** `subject` is the check of `verdict`, or the case of it that `choice` names. */
export function runButtons(subject, verdict, choice) {
  const offline = { disabled: !live.connected };
  // Running a check again would also pay for those of its cases that are current.
  const { stale, total } = subject.cases ?? {};
  const isPartly = subject.state === "stale" && stale > 0 && stale < total;
  const paid = isPaid(verdict) ? "…" : "";
  const runs = (label, more, props) =>
    button(label + paid, () => run({ ...choice, ...more }), { ...props, ...offline });
  const look = { class: subject.state === "stale" && !isPartly ? "primary" : null };
  return h(
    "div.cluster",
    null,
    isPending(subject) && button("Cancel", () => cancel(choice), offline),
    isPartly && runs(`Run ${number(stale)} stale`, { stale: true }, { class: "primary" }),
    runs(subject.status ? "Run again" : "Run", {}, { "aria-keyshortcuts": "r", ...look }),
  );
}

/** Among the facts of the last run. In any other state, the cause is that of the next. */
export function lastCause(subject) {
  return subject.state === "current" && cause(subject.cause);
}

export function reason(subject) {
  const { state, status, reason, cause: why } = subject;
  if (isCurrent(subject)) return reason && h("p.reason", { "data-tone": status }, reason);
  const words = { running: "Running", queued: "Queued", stale: "Stale" }[state];
  const known = status ? `Last known: ${status}.` : "It has not run yet.";
  return h(
    "p.reason",
    { "data-tone": "unknown" },
    words && (status || why.kind !== "new") && `${words} because ${cause(why)}. `,
    h("strong", null, known),
    " ",
    reason,
  );
}

/** Nothing, if the reason and a case's source say it all. */
export function places({ locations, reason, source }) {
  if (locations.length === 1) {
    const [where, { message }] = [place(locations[0]), locations[0]];
    if (reason === `${where}: ${message}`) return null;
    if (reason === message && source && where === place(source)) return null;
  }
  const rows = locations.map((location) => [code(place(location)), location.message]);
  return rows.length > 0 && section("Locations", null, table(["Place", "Message"], rows));
}

/** A dataset's row has its answer in the place of standard output. */
export function output({ stdout, stderr, prompt }, stdoutTitle = "Standard output") {
  const streams = { "Standard error": stderr, [stdoutTitle]: stdout, Prompt: prompt };
  return Object.entries(streams).map(
    ([title, text]) => text && section(title, null, listing(title, text)),
  );
}
