// One run in full: each rule's result, the whole output, and every call with its arguments.

import { ask } from "../answers.js";
import { h } from "../dom.js";
import {
  agentName,
  count,
  duration,
  isSubmitted,
  moment,
  money,
  percent,
  place,
} from "../format.js";
import { live } from "../live.js";
import { act } from "../redraw.js";
import { amend, lastLink, link, positive, route } from "../route.js";
import { hasErrored, liveBadge, runBadge } from "./badge.js";
import { comparison } from "./failures.js";
import { markedJson, markedText } from "./marked.js";
import { answered, button, code, empty, facts, fold, note, section } from "./parts.js";

const BATCH = 100;

let drawn = {};

export function runPage({ agent, id, path, line, index, digest, calls }) {
  const wanted = { agent, run_id: id, path, line: positive(line), index: positive(index) };
  const answer = ask("get_run", wanted, live.revision);
  const isOther = digest && answer.value && answer.value.digest !== digest;
  let content;
  if (digest && (answer.error || isOther)) {
    const why = answer.error ?? "The file was rewritten, and another run is there now.";
    content = empty(`The run is gone from ${place({ path, line })}`, why);
  } else if (answer.error) {
    content = empty("No such run", answer.error);
  } else {
    content = answered(answer, (run) => kept(run, positive(calls, BATCH)));
  }
  return h(
    "div.run-page",
    { key: JSON.stringify(wanted) },
    backLink(answer.value && !isOther ? (answer.value.agent ?? "") : agent),
    content,
  );
}

function backLink(agent) {
  const list = lastLink("agents");
  const href = route(list).agent === agent ? list : link("agents", { agent });
  return h("a.return", { href }, `← ${agent === undefined ? "Agents" : agentName(agent || null)}`);
}

// An output may be megabytes, and most draws are about something else.
function kept(run, callRows) {
  const look = [live.connected, callRows].join();
  if (drawn.run !== run || drawn.look !== look) drawn = { run, look, view: about(run, callRows) };
  return drawn.view;
}

function about(run, callRows) {
  const failures = run.results.filter(({ status }) => status === "failed");
  const blamed = blamedCalls(run, failures);
  const took = Date.parse(run.finished_at) - Date.parse(run.started_at);
  return h(
    "article",
    { "aria-label": "Run" },
    h(
      "div.card.heading",
      null,
      h("header.cluster", null, h("h2", null, run.id ?? place(run)), runBadge(run)),
      facts({
        Agent: agentName(run.agent),
        Status: run.status,
        Score: run.score != null && percent(run.score),
        Cost: run.cost_usd != null && money(run.cost_usd),
        When: moment(run.finished_at ?? run.started_at ?? run.submitted_at),
        Took: took >= 0 && duration(took),
        From: isSubmitted(run.path)
          ? h("span", { title: place(run) }, "submitted")
          : code(place(run)),
      }),
      hasErrored(run) &&
        h(
          "p.reason",
          { "data-tone": "error" },
          `It ended with the status “${run.status}”, so it is not successful, whatever its rules say.`,
        ),
    ),
    h(
      "div.run-columns",
      null,
      h("div", null, section("Output", null, output(run, failures)), calls(run, blamed, callRows)),
      results(run, blamed),
    ),
  );
}

function results({ results, status, output_json }, blamed) {
  const failedFirst = results.toSorted((a, b) => (a.status === "passed") - (b.status === "passed"));
  const none = status === "running" ? "Rules judge it once it ends." : "No rule judges this run.";
  const isMarked = ({ check_id, at, matches }) =>
    matches || (output_json && /^\$./.test(at)) || [...blamed.values()].flat().includes(check_id);
  const entries = failedFirst.map((each) => result(each, isMarked(each)));
  return section("Rules", null, h("div.card.divided", null, results.length ? entries : note(none)));
}

function result(outcome, isMarked) {
  const { check_id, status, at } = outcome;
  const [Expected, Got] = comparison(outcome);
  return h(
    "div.result",
    { key: check_id },
    h(
      "div.spread",
      null,
      h("a", { href: link("checks", { check: check_id }) }, h("b", null, check_id)),
      liveBadge(status),
    ),
    note(live.checks.get(check_id)?.description),
    status !== "passed" && facts({ At: at && code(at), Expected, Got }),
    isMarked && button("Show where", () => scrollToMark(check_id), { class: "small" }),
  );
}

function scrollToMark(check_id) {
  const mark = document.querySelector(`[data-breaks~="${CSS.escape(check_id)}"]`);
  mark?.closest("details")?.toggleAttribute("open", true);
  mark?.scrollIntoView({ block: "center" });
}

function output({ output, output_json }, failures) {
  const nothing = (words) => h("div.card", null, note(words));
  if (output === null) return nothing("This run has no output.");
  if (output === "") return nothing("The output is empty.");
  if (typeof output !== "string") {
    return markedJson("Output", output_json ?? JSON.stringify(output), failures);
  }
  if (output_json === null) return markedText("Output", output, failures);
  return [
    markedJson("Output", output_json, failures),
    fold("recorded", "The text as it was recorded", markedText("As recorded", output, failures)),
  ];
}

/** By the index of a call, the rules whose failures are about it. */
function blamedCalls({ tool_calls }, failures) {
  const blamed = new Map();
  for (const { check_id, got } of failures.filter(({ at }) => at === "tool_calls")) {
    const index = tool_calls.findIndex((each) => isCall(got, each));
    if (index >= 0) blamed.set(index, [...(blamed.get(index) ?? []), check_id]);
  }
  return blamed;
}

function calls({ tool_calls, tool_calls_recorded }, blamed, callRows) {
  const shown = [...tool_calls.keys()].filter((index) => index < callRows || blamed.has(index));
  const hidden = tool_calls.length - shown.length;
  const unknown = tool_calls.length ? "It may have made other calls too." : "None were recorded.";
  return section(
    "Tool calls",
    tool_calls.length > 0 && note(count(tool_calls.length, "call")),
    h(
      "div.card.divided",
      null,
      shown.map((index) => call(tool_calls[index], index, blamed.get(index) ?? [])),
      hidden > 0 &&
        h(
          "footer",
          null,
          button(
            `Show more (${hidden} left)`,
            act(() => amend({ calls: callRows * 4 })),
          ),
        ),
      tool_calls_recorded ? !tool_calls.length && note("It called no tool.") : note(unknown),
    ),
  );
}

function call({ name, arguments: given }, index, rules) {
  const json = jsonOf(given);
  const label = `Arguments of call ${index + 1}`;
  const shown = json === null ? markedText(label, given) : markedJson(label, json);
  return h(
    "div.call",
    { key: index, "data-tone": rules.length > 0 && "failed", "data-breaks": rules.join(" ") },
    h(
      "div.cluster",
      null,
      h("small", null, index + 1),
      h("b.mono", null, name),
      rules.map((check_id) => liveBadge("failed", check_id)),
    ),
    given === null ? note("Its arguments were not recorded.") : shown,
  );
}

/** Models give arguments as JSON inside a string, which may be cut short. */
function jsonOf(given) {
  if (typeof given !== "string") return JSON.stringify(given);
  try {
    JSON.parse(given);
    return given;
  } catch {
    return null;
  }
}

/** A failure quotes the call that it is about, and a long one only in part. */
function isCall(got, { name, arguments: given }) {
  const json = jsonOf(given);
  const whole = (call) => JSON.stringify(JSON.parse(JSON.stringify(call)));
  if (json === null) return got?.name === name;
  const own = whole({ name, arguments: JSON.parse(json) });
  return typeof got === "string" ? own.startsWith(got.slice(0, -1)) : own === whole(got);
}
