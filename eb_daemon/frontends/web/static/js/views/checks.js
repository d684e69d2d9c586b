// The checks page: every check, failures first, beside the one that is selected.

import { h } from "../dom.js";
import { cause, duration, number } from "../format.js";
import { live } from "../live.js";
import { act } from "../redraw.js";
import { link } from "../route.js";
import { verdictBadge } from "./badge.js";
import { checkDetail } from "./check.js";
import { button, code, empty, note } from "./parts.js";
import { summary } from "./summary.js";

const BATCH = 100;

const filter = { text: "", group: null, rows: BATCH };
const drawnRows = new WeakMap();

export function checksPage(here) {
  if (!live.summary) return empty("Waiting for the daemon", "Checks appear once it answers.");
  const top = summary(
    filter.group,
    act((group) => Object.assign(filter, { group, rows: BATCH })),
  );
  if (!live.checks.size) {
    const how = ["Save a check under ", code("eval_checks/"), " and it appears here."];
    return [top, empty("No checks yet", how)];
  }
  const shown = matching();
  const selected = here.check ?? shown[0]?.check_id;
  return [
    top,
    h(
      "div.split",
      { "data-open": here.check !== undefined },
      list(shown, selected),
      selected !== undefined && checkDetail(selected),
    ),
  ];
}

function matching() {
  const words = filter.text.toLowerCase().split(/\s+/).filter(Boolean);
  const mentions = ({ check_id, description, source_path, type, tags }) => {
    const text = [check_id, description, source_path, type, ...tags].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  return [...live.checks.values()]
    .filter((verdict) => !filter.group || groupOf(verdict) === filter.group)
    .filter((verdict) => !words.length || mentions(verdict))
    .sort((a, b) => rank(a) - rank(b) || (a.source_path < b.source_path ? -1 : 1));
}

function groupOf({ state, status }) {
  if (state === "current") return status;
  return state === "stale" ? "stale" : "pending";
}

// By the last known status, so that a row stays where it is while its check runs again.
function rank({ state, status }) {
  if (state === "stale") return 1;
  return { failed: 0, error: 0, passed: 3 }[status] ?? 2;
}

function list(shown, selected) {
  const rows = shown.slice(0, filter.rows);
  const hidden = shown.length - rows.length;
  const tabStop = rows.find((verdict) => verdict.check_id === selected) ?? rows[0];
  return h(
    "section.card.checks",
    { "aria-label": "Checks" },
    h("input", {
      type: "search",
      placeholder: "Filter by id, description, tag or type",
      "aria-label": "Filter checks",
      "aria-keyshortcuts": "/",
      value: filter.text,
      oninput: act(({ target }) => Object.assign(filter, { text: target.value, rows: BATCH })),
    }),
    h(
      "div.rows",
      null,
      rows.map((verdict) => keptRow(verdict, verdict.check_id === selected, verdict === tabStop)),
      !shown.length && note("No check matches."),
      hidden > 0 &&
        button(
          `Show more (${number(hidden)} left)`,
          act(() => (filter.rows += BATCH)),
          {
            "data-step": true,
          },
        ),
    ),
  );
}

// `patch` skips a description that it has seen before, and most events change a single row.
function keptRow(verdict, selected, tabStop) {
  const look = [selected, tabStop, live.connected].join();
  if (drawnRows.get(verdict)?.look !== look) {
    drawnRows.set(verdict, { look, row: row(verdict, selected, tabStop) });
  }
  return drawnRows.get(verdict).row;
}

function row(verdict, selected, tabStop) {
  return h(
    "a.row",
    {
      key: verdict.check_id,
      href: link("checks", { check: verdict.check_id }),
      "aria-current": selected && "true",
      "data-step": true,
      // One tab stop for the whole list: the arrow keys move inside it.
      tabindex: tabStop ? 0 : -1,
    },
    verdictBadge(verdict),
    h("b.gist", null, verdict.check_id),
    h("small", null, duration(verdict.duration_ms)),
    h("span.gist", null, gist(verdict)),
  );
}

function gist(verdict) {
  if (verdict.state !== "current") return `Because ${cause(verdict.cause)}.`;
  return (verdict.status !== "passed" && verdict.reason) || verdict.description;
}
