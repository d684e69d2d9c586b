// An agent's runs, newest first, one page at a time.

import { ask } from "../answers.js";
import { h } from "../dom.js";
import { moment, money, number, percent, place } from "../format.js";
import { live } from "../live.js";
import { act } from "../redraw.js";
import { link } from "../route.js";
import { liveBadge } from "./badge.js";
import { failureTable } from "./failures.js";
import { answered, button, code, listing, note, section } from "./parts.js";

const PAGE = 25;
const BADGES = [undefined, "failed", "passed", "unchecked"];

const view = { agent: undefined, badge: undefined, offset: 0, page: undefined };

export function runs(agent, title) {
  if (view.agent !== agent) {
    Object.assign(view, { agent, badge: undefined, offset: 0, page: undefined });
  }
  const { badge, offset } = view;
  const answer = ask("runs", { agent, badge, offset, limit: PAGE }, live.revision);
  // The last page stays until the next one is here, so that the pager keeps its place and focus.
  view.page = answer.value ?? view.page;
  const chip = (choice) =>
    button(
      choice ?? "all",
      act(() => Object.assign(view, { badge: choice, offset: 0 })),
      {
        class: "chip",
        "data-tone": choice,
        "aria-pressed": String(choice === badge),
      },
    );
  return section(
    title,
    h("div.cluster", { role: "group", "aria-label": "Show only" }, BADGES.map(chip)),
    answered({ ...answer, value: view.page }, list),
  );
}

function list({ runs, total }) {
  const { offset } = view;
  // Not `disabled`, which would drop the keyboard's focus on reaching the last page.
  const turn = (label, to) => {
    const possible = to >= 0 && (to < total || to < offset);
    return button(
      label,
      act(() => possible && (view.offset = to)),
      {
        "aria-disabled": String(!possible),
      },
    );
  };
  const range = `${number(offset + 1)}–${number(offset + runs.length)} of ${number(total)}`;
  return h(
    "div.card",
    null,
    runs.map(entry),
    h(
      "footer.spread",
      null,
      note(runs.length ? range : "No runs."),
      h("div.cluster", null, turn("Newer", offset - PAGE), turn("Older", offset + PAGE)),
    ),
  );
}

function entry(run) {
  const failures = run.results.filter((result) => result.status !== "passed");
  const gist = failures.map((result) => result.message).join(" ") || run.output;
  const rule = ({ check_id }) => h("a", { href: link("checks", { check: check_id }) }, check_id);
  const facts = [
    `Status ${run.status}`,
    run.score != null && `score ${percent(run.score)}`,
    run.tool_calls.length > 0 && `called ${run.tool_calls.join(", ")}`,
  ];
  return h(
    "details.run",
    { key: `${place(run)} ${run.id}` },
    h(
      "summary",
      { "data-step": true },
      liveBadge(run.badge),
      h("b.gist", null, run.id ?? place(run)),
      h("span.gist", null, run.status !== "success" && h("b", null, run.status, " "), gist),
      h("small", null, money(run.cost_usd)),
      h("small", null, moment(run.finished_at ?? run.started_at ?? run.submitted_at)),
    ),
    failures.length > 0 && failureTable(failures, "Rule", rule),
    listing("Output", run.output),
    note(facts.filter(Boolean).join(" · "), " · ", code(place(run))),
  );
}
