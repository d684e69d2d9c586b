// One check in full: its verdict, failures, output, history and inputs.

import { ask } from "../answers.js";
import { cancel, isPaid, run } from "../commands.js";
import { h } from "../dom.js";
import { cause, count, duration, moment, number, origin, place, usage } from "../format.js";
import { live } from "../live.js";
import { link, linkWith } from "../route.js";
import { recall, remember } from "../session.js";
import { badge, liveBadge, verdictBadge } from "./badge.js";
import { failureTable } from "./failures.js";
import { inputs } from "./inputs.js";
import { calls, votes } from "./judge.js";
import { answered, button, code, empty, facts, listing, note, section, table } from "./parts.js";
import { isError, problem } from "./problems.js";

/** `hold()` is called when the user turns to it. */
export function checkDetail(id, hold) {
  const verdict = live.checks.get(id);
  // Once its file is broken, the daemon knows no check by this id.
  if (verdict && recall(`file ${id}`) !== verdict.source_path) {
    remember(`file ${id}`, verdict.source_path);
  }
  return h(
    "article.card.detail",
    {
      key: id,
      "aria-label": "Selected check",
      tabindex: 0,
      "data-scroll": "detail",
      onclick: hold,
      onscroll: hold,
    },
    h("a.back", { href: linkWith({ check: null }) }, "← All checks"),
    verdict ? about(verdict) : unloaded(id),
  );
}

/** What keeps the file of a check that is not loaded from loading, if that file is known. */
export function faultsOf(id) {
  const known = recall(`file ${id}`);
  const isOwn = (path) => (known ? path === known : /([^/]*)\.ya?ml$/.exec(path)?.[1] === id);
  return live.summary.problems.filter((found) => isError(found) && isOwn(found.path));
}

/** A file that cannot be parsed has no id, so any of them may be this check's. */
function unloaded(id) {
  const own = faultsOf(id);
  const loaded = new Set([...live.checks.values()].map(({ source_path }) => source_path));
  const others = live.summary.problems.filter((found) => isError(found) && !loaded.has(found.path));
  const faults = own.length ? own : others;
  if (!faults.length) return empty("No such check", code(id), " was removed, or has not loaded.");
  const why = own.length
    ? "Its file cannot be loaded. The check comes back once that is fixed."
    : "No check with this id has loaded. It may be in a file that is broken.";
  return [
    h("header.cluster", null, h("h2", null, id), own.length > 0 && liveBadge("failed", "broken")),
    h("p.description", null, why),
    faults.map(problem),
  ];
}

function about(verdict) {
  const check = verdict.check_id;
  // Each event brings a new verdict object, so the verdict is its own version.
  const fetched = (op, view) => answered(ask(op, { check }, verdict), view);
  const current = live.connected && verdict.state === "current";
  const pending = verdict.state === "queued" || verdict.state === "running";
  const offline = { disabled: !live.connected };
  const again = `${verdict.status ? "Run again" : "Run"}${isPaid(verdict) ? "…" : ""}`;
  const explanation = ask("explain", { check }, verdict);
  return [
    h(
      "header.spread",
      null,
      h("div.cluster", null, h("h2", null, check), verdictBadge(verdict)),
      h(
        "div.cluster",
        null,
        pending && button("Cancel", () => cancel({ checks: [check] }), offline),
        button(again, () => run({ checks: [check] }), { "aria-keyshortcuts": "r", ...offline }),
      ),
    ),
    h("p.description", null, verdict.description),
    facts({
      File: code(verdict.source_path),
      Type: verdict.type,
      Tags: verdict.tags.join(", "),
      Origin: verdict.origin && `${origin(verdict.origin)}, ${moment(verdict.origin.at)}`,
      Took: duration(verdict.duration_ms),
      Used: usage([verdict]),
      // These are facts of the last run, and any other state's cause is that of the next.
      Cause: verdict.state === "current" && cause(verdict.cause),
    }),
    reason(verdict, current),
    live.summary.problems.filter(({ path }) => path === verdict.source_path).map(problem),
    h("div", { class: current ? null : "outdated" }, evidence(verdict), votes(verdict)),
    explanation.value && answered(explanation, (value) => [differences(value), calls(value)]),
    h("div", { class: current ? null : "outdated" }, fetched("output", output)),
    answered(explanation, inputs),
    section("History", null, fetched("history", history)),
  ];
}

function reason({ state, status, reason, cause: why }, current) {
  if (current) return reason && h("p.reason", { "data-tone": status }, reason);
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

function evidence(verdict) {
  const { check_id, details, locations } = verdict;
  if (Array.isArray(details.failures) && details.failures.length) {
    const { failures, failed, subjects } = details;
    const cut = failed > failures.length ? `, first ${failures.length} shown` : "";
    const agents = agentsFailing(verdict);
    const all = ({ agent }) => {
      const href = link("agents", { agent: agent ?? "", check: check_id });
      return [
        " · ",
        h("a", { href }, agents.length > 1 ? (agent ?? "no agent") : "All failing runs"),
      ];
    };
    const tally = note(`${number(failed)} of ${count(subjects, "subject")}${cut}`, agents.map(all));
    return section("Failures", tally, failureTable(failures, agents.length > 0));
  }
  if (
    locations.length === 1 &&
    verdict.reason === `${place(locations[0])}: ${locations[0].message}`
  )
    return null;
  const rows = locations.map((location) => [code(place(location)), location.message]);
  return rows.length > 0 && section("Locations", null, table(["Place", "Message"], rows));
}

/** None for a rule on `files`, whose subjects are no runs. */
function agentsFailing(verdict) {
  const isThis = ({ check_id, failed }) => check_id === verdict.check_id && failed > 0;
  const agents = ask("stats", {}, verdict).value?.agents ?? [];
  return agents.filter(({ checks }) => checks.some(isThis));
}

function differences({ nearest, last_pass }) {
  const line = ({ path, how }) => h("li", null, code(path), h("small", null, how));
  const since = (title, stored) =>
    stored?.differences.length > 0 &&
    section(
      title,
      note(`${count(stored.count, "input")}, since ${moment(stored.origin.at)}`),
      h("ul.inputs", { tabindex: 0, "aria-label": title }, stored.differences.map(line)),
    );
  return [
    since("Changed since it last passed", last_pass),
    since(`Changed since a stored run that ${nearest?.status}`, nearest),
  ];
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
