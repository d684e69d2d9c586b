// One check in full: its verdict, failures, output, history and inputs.

import { ask } from "../answers.js";
import { run } from "../commands.js";
import { h } from "../dom.js";
import { cause, count, duration, moment, number, place } from "../format.js";
import { live } from "../live.js";
import { link } from "../route.js";
import { badge, verdictBadge } from "./badge.js";
import { failureTable } from "./failures.js";
import { answered, button, code, empty, listing, note, section, table } from "./parts.js";

const MOST_INPUTS = 500;

export function checkDetail(id) {
  const verdict = live.checks.get(id);
  const missing = () => empty("No such check", code(id), " was removed, or has not loaded.");
  return h(
    "article.card.detail",
    { key: id, "aria-label": "Selected check", tabindex: 0 },
    h("a.back", { href: link("checks") }, "← All checks"),
    verdict ? about(verdict) : missing(),
  );
}

function about(verdict) {
  const check = verdict.check_id;
  // Each event brings a new verdict object, so the verdict is its own version.
  const fetched = (op, view) => answered(ask(op, { check }, verdict), view);
  const current = live.connected && verdict.state === "current";
  return [
    h(
      "header.spread",
      null,
      h("div.cluster", null, h("h2", null, check), verdictBadge(verdict)),
      button("Run again", () => run({ checks: [check] }), {
        "aria-keyshortcuts": "r",
        disabled: !live.connected,
      }),
    ),
    h("p.description", null, verdict.description),
    facts(verdict),
    reason(verdict, current),
    h("div", { class: current ? null : "outdated" }, evidence(verdict), fetched("output", output)),
    section("History", null, fetched("history", history)),
    fetched("explain", inputs),
  ];
}

function facts(verdict) {
  const fact = (name, value) => value && h("div", null, h("dt", null, name), h("dd", null, value));
  const ran = [
    moment(verdict.started_at),
    duration(verdict.duration_ms),
    verdict.cached && "cached",
  ];
  return h(
    "dl.facts",
    null,
    fact("File", code(verdict.source_path)),
    fact("Type", verdict.type),
    fact("Tags", verdict.tags.join(", ")),
    fact("Last run", verdict.started_at && ran.filter(Boolean).join(" · ")),
    fact("Cause", cause(verdict.cause)),
  );
}

function reason({ status, reason }, current) {
  if (current) return reason && h("p.reason", { "data-tone": status }, reason);
  const known = status ? `Last known: ${status}.` : "It has not run yet.";
  return h("p.reason", { "data-tone": "unknown" }, h("strong", null, known), " ", reason);
}

function evidence({ details, locations }) {
  if (Array.isArray(details.failures) && details.failures.length) {
    const { failures, failed, subjects } = details;
    const cut = failed > failures.length ? `, first ${failures.length} shown` : "";
    const tally = note(`${number(failed)} of ${count(subjects, "subject")}${cut}`);
    return section("Failures", tally, failureTable(failures));
  }
  const rows = locations.map((location) => [code(place(location)), location.message]);
  return rows.length > 0 && section("Locations", null, table(["Place", "Message"], rows));
}

function output({ stdout, stderr, prompt }) {
  const streams = { "Standard error": stderr, "Standard output": stdout, Prompt: prompt };
  return Object.entries(streams).map(
    ([title, text]) => text && section(title, null, listing(title, text)),
  );
}

function history({ entries }) {
  if (!entries.length) return note("Its status has not changed yet.");
  const newestFirst = entries.toSorted((a, b) => (a.at < b.at ? 1 : -1));
  const step = (entry) =>
    h(
      "li",
      null,
      h("time", { datetime: entry.at, title: entry.at }, moment(entry.at)),
      badge(entry.status),
      h("span", null, cause(entry.cause), entry.status !== "passed" && note(entry.reason)),
    );
  return h("ol.history", { tabindex: 0, "aria-label": "Changes of status" }, newestFirst.map(step));
}

function inputs({ check_id, exact, inexact_because, remedy, inputs, outputs }) {
  const line = ({ path, kind }) => h("li", null, code(path), h("small", null, kind));
  const more = inputs.length - MOST_INPUTS;
  return section(
    "Inputs",
    note(`${number(inputs.length)}, ${exact ? "exact" : "inexact"}`),
    inexact_because.length > 0 && note(`Inexact because ${inexact_because.join("; ")}. `, remedy),
    inputs.length > 0 &&
      h(
        "ul.inputs",
        { tabindex: 0, "aria-label": "Paths" },
        inputs.slice(0, MOST_INPUTS).map(line),
      ),
    more > 0 && note(`${number(more)} more: `, code(`eb-client explain ${check_id} --json`)),
    outputs.length > 0 && note("Its own outputs, which never run it again: ", outputs.join(", ")),
  );
}
