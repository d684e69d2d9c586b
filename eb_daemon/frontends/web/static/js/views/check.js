// One check in full: its verdict, failures, cases, output, history and inputs.

import { ask } from "../answers.js";
import { h } from "../dom.js";
import { cause, count, duration, moment, number, origin, usage } from "../format.js";
import { live } from "../live.js";
import { checkLink, link } from "../route.js";
import { recall, remember } from "../session.js";
import { badge, liveBadge, verdictBadge } from "./badge.js";
import { caseDetail } from "./case.js";
import { cases } from "./cases.js";
import { failureTable } from "./failures.js";
import { differences, inputs } from "./inputs.js";
import { calls, votes } from "./judge.js";
import { isCurrent, isPending, lastCause, output, places, reason, runButtons } from "./outcome.js";
import { answered, code, empty, facts, note, section } from "./parts.js";
import { isError, problem } from "./problems.js";

/** `hold()` is called when the user turns to it. */
export function checkDetail(id, here, hold) {
  const verdict = live.checks.get(id);
  // Once its file is broken, the daemon knows no check by this id.
  if (verdict && recall(`file ${id}`) !== verdict.source_path) {
    remember(`file ${id}`, verdict.source_path);
  }
  const isCase = verdict && here.case !== undefined;
  return h(
    "article.card.detail",
    {
      key: JSON.stringify([id, here.case]),
      "aria-label": isCase ? "Selected case" : "Selected check",
      tabindex: 0,
      "data-scroll": "detail",
      onclick: hold,
      onscroll: hold,
    },
    !isCase && h("a.back", { href: checkLink(null) }, "← All checks"),
    isCase && caseDetail(verdict, here),
    !isCase && (verdict ? about(verdict, here) : unloaded(id)),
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

function about(verdict, here) {
  const check = verdict.check_id;
  // Each event brings a new verdict object, so the verdict is its own version. These questions
  // make the daemon look at the disk, which is too much for each of a run's many cases.
  const version = verdict.cases && isPending(verdict) ? "pending" : verdict;
  const fetched = (op, view) => answered(ask(op, { check }, version), view);
  const dimmed = { class: isCurrent(verdict) ? null : "outdated" };
  const explanation = ask("explain", { check }, version);
  return [
    h(
      "header.spread",
      null,
      h("div.cluster", null, h("h2", null, check), verdictBadge(verdict)),
      runButtons(verdict, verdict, { checks: [check] }),
    ),
    h("p.description", null, verdict.description),
    facts({
      File: code(verdict.source_path),
      Type: verdict.type,
      Tags: verdict.tags.join(", "),
      Origin: verdict.origin && `${origin(verdict.origin)}, ${moment(verdict.origin.at)}`,
      Took: duration(verdict.duration_ms),
      Used: usage([verdict]),
      Cause: lastCause(verdict),
    }),
    reason(verdict),
    live.summary.problems.filter(({ path }) => path === verdict.source_path).map(problem),
    h("div", dimmed, evidence(verdict), votes(verdict)),
    verdict.cases?.total > 0 && cases(verdict, here),
    explanation.value && answered(explanation, (value) => [differences(value), calls(value)]),
    // What a case printed is on its own page.
    h(
      "div",
      dimmed,
      fetched("output", (value) => value.case === null && output(value)),
    ),
    answered(explanation, inputs),
    section("History", null, fetched("history", history)),
  ];
}

function evidence(verdict) {
  const { check_id, details } = verdict;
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
  // Cases have their own places.
  return !verdict.cases?.total && places(verdict);
}

/** None for a rule on `files`, whose subjects are no runs. */
function agentsFailing(verdict) {
  const isThis = ({ check_id, failed }) => check_id === verdict.check_id && failed > 0;
  const agents = ask("stats", {}, verdict).value?.agents ?? [];
  return agents.filter(({ checks }) => checks.some(isThis));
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
