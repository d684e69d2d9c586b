// An agent's runs, newest first, one page at a time, under the filters in the address.

import { ask, isAwaited } from "../answers.js";
import { h } from "../dom.js";
import { moment, money, place } from "../format.js";
import { live } from "../live.js";
import { act } from "../redraw.js";
import { amend, runLink } from "../route.js";
import { hasErrored, runBadge } from "./badge.js";
import { allIncidents } from "./incidents.js";
import { backToLast, pageIn, pager } from "./pager.js";
import { answered, button, code, section } from "./parts.js";

const FILTERS = ["badge", "status", "check", "incident", "search"];

/** The last page stays until the next one is here, so that the pager keeps its place and focus. */
let shown = {};

export function runs(stats, here) {
  const agent = stats.agent ?? "";
  const filters = Object.fromEntries(FILTERS.map((name) => [name, here[name] || undefined]));
  const filtered = Object.values(filters).some(Boolean);
  const { offset, limit } = pageIn(here);
  const search = filters.search?.trim(); // A pasted id often brings a space along.
  const answer = ask("runs", { agent, ...filters, search, offset, limit }, live.revision);
  if (shown.agent !== agent) shown = { agent };
  const retreat = answer.value && backToLast(offset, answer.value.total);
  if (retreat) amend(retreat);
  else if (answer.value) shown = { agent, page: { ...answer.value, offset, filtered } };
  return h(
    "div",
    { "data-arrive": filtered && "start" },
    section(
      "Runs",
      null,
      h(
        "div.card.divided.runs",
        { "data-list": true, "aria-busy": isAwaited(answer) },
        toolbar(stats, filters, filtered),
        filters.incident && incidentNote(filters.incident),
        answered({ ...answer, value: shown.page }, list),
      ),
    ),
  );
}

function narrow(changes) {
  amend({ ...changes, p: null });
}

function toolbar(stats, filters, filtered) {
  const chip = (name, value, tone, label) =>
    button(
      label,
      act(() => narrow({ [name]: filters[name] === value ? null : value })),
      {
        class: "chip",
        "data-tone": tone,
        "aria-pressed": String(filters[name] === value),
      },
    );
  const choice = (name, label, any, values) => {
    const options = [...new Set([...values, filters[name] ?? []].flat())];
    return h(
      "select",
      {
        "aria-label": label,
        value: filters[name] ?? "",
        onchange: act(({ target }) => narrow({ [name]: target.value || null })),
      },
      h("option", { value: "" }, any),
      options.map((value) => h("option", { key: value, value }, value)),
    );
  };
  const statuses = stats.statuses.map(({ status }) => status);
  const clear = () => narrow(Object.fromEntries(FILTERS.map((name) => [name, null])));
  return h(
    "div.toolbar",
    { role: "group", "aria-label": "Show only" },
    h("input", {
      type: "search",
      placeholder: "Search ids, outputs and tool calls",
      "aria-label": "Search runs",
      "aria-keyshortcuts": "/",
      maxlength: 1000,
      value: filters.search ?? "",
      oninput: act(({ target }) => narrow({ search: target.value || null })),
    }),
    choice(
      "check",
      "Failing rule",
      "Any rule",
      stats.checks.map(({ check_id }) => check_id),
    ),
    choice("status", "Status", "Any status", [
      "success",
      ...statuses,
      stats.running ? "running" : [],
    ]),
    ["failed", "passed", "unchecked"].map((badge) => chip("badge", badge, badge, badge)),
    button("Clear", act(clear), { "aria-disabled": String(!filtered) }),
  );
}

function incidentNote(id) {
  const incident = allIncidents().value?.incidents.find((each) => each.id === id);
  return h(
    "div.spread.scope",
    null,
    h(
      "p",
      null,
      "Runs of the incident ",
      incident ? [h("b", null, incident.check_id), " ", code(incident.signature)] : code(id),
    ),
    button(
      "✕",
      act(() => narrow({ incident: null })),
      {
        class: "tool",
        "aria-label": "Leave the incident",
      },
    ),
  );
}

function list({ runs, total, offset, filtered }) {
  const ifNone = filtered ? "No run matches." : "No runs.";
  return [
    runs.map(entry),
    pager({ offset, total, noun: "run", ifNone, labels: ["Newer", "Older"] }, amend),
  ];
}

function entry(run) {
  const failures = run.results.filter((result) => result.status !== "passed");
  const gist = failures.map((result) => result.message).join(" ") || run.output;
  const silent = ["null", ""].includes(run.output);
  return h(
    "a.run",
    { key: `${place(run)} ${run.index} ${run.id}`, href: runLink(run), "data-step": true },
    runBadge(run),
    h("b.gist", null, run.id ?? place(run)),
    h(
      "span.gist",
      null,
      hasErrored(run) && run.badge === "failed" && h("b.errored", null, run.status, " "),
      silent ? h("i", null, "No output") : gist,
    ),
    h("small", null, money(run.cost_usd)),
    h("small", null, moment(run.finished_at ?? run.started_at ?? run.submitted_at)),
  );
}
