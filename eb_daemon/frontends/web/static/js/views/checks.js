// The checks page: every check, failures first, beside the one that is selected.

import { h } from "../dom.js";
import { cause, duration, number, origin } from "../format.js";
import { live } from "../live.js";
import { act } from "../redraw.js";
import { amend, checkLink, NO_CASES, positive, route } from "../route.js";
import { verdictBadge } from "./badge.js";
import { checkDetail, faultsOf } from "./check.js";
import { button, code, empty, note } from "./parts.js";
import { summary } from "./summary.js";

const BATCH = 100;
const FAILING = 0;

const drawnRows = new WeakMap();

/**
 * The check on show, from when it fails or the user turns to it until another is shown. It keeps
 * its row and its pane whatever its verdict does, so that a fix turns it green in place.
 */
let held = null;

export function checksPage(here) {
  if (!live.summary) return empty("Waiting for the daemon", "Checks appear once it answers.");
  const top = summary(
    here,
    act((show) => narrow({ show })),
  );
  if (here.check !== undefined) {
    held = { id: here.check, named: true, failed: held?.id === here.check && held.failed };
  } else if (held && (held.named || !(live.checks.has(held.id) || faultsOf(held.id).length))) {
    held = null;
  }
  if (!live.checks.size && !held) {
    const how = ["Save a check under ", code("eval_checks/"), " and it appears here."];
    return [top, empty("No checks yet", how)];
  }
  const shown = matching(here);
  const selected = held?.id ?? shown[0]?.check_id;
  if (live.checks.has(selected) && rank(live.checks.get(selected)) === FAILING) {
    held = { ...held, id: selected, failed: true };
  }
  const hold = () => (held ??= { id: selected });
  return [
    top,
    h(
      "div.split",
      { "data-open": here.check !== undefined },
      list(shown, selected, here),
      selected !== undefined && checkDetail(selected, here, hold),
    ),
  ];
}

/** A filter that hides the selected check lets go of it, so that keys act on what is shown. */
function narrow(changes) {
  amend({ ...changes, rows: null });
  const here = route();
  const verdict = live.checks.get(held?.id);
  if (here.check !== undefined && verdict && isMentioned(here)(verdict) && isIn(here, verdict))
    return;
  held = null;
  amend({ ...NO_CASES, check: null });
}

function matching(here) {
  const order = (verdict) =>
    held?.failed && held.id === verdict.check_id ? FAILING : rank(verdict);
  return [...live.checks.values()]
    .filter((verdict) => isIn(here, verdict) || verdict.check_id === held?.id)
    .filter(isMentioned(here))
    .sort((a, b) => order(a) - order(b) || (a.source_path < b.source_path ? -1 : 1));
}

function isIn({ show }, verdict) {
  return !show || groupOf(verdict) === show;
}

function isMentioned({ filter = "" }) {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  return ({ check_id, description, source_path, type, tags }) => {
    if (!words.length) return true;
    const text = [check_id, description, source_path, type, ...tags].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
}

function groupOf({ state, status }) {
  if (state === "current") return status;
  return state === "stale" ? "stale" : "pending";
}

// By the last known status, so that a row stays where it is while its check runs again.
function rank({ state, status }) {
  if (state === "stale") return 1;
  return { failed: FAILING, error: FAILING, passed: 3 }[status] ?? 2;
}

function list(shown, selected, here) {
  const most = positive(here.rows, BATCH);
  const rows = shown.filter((verdict, index) => index < most || verdict.check_id === selected);
  const hidden = shown.length - rows.length;
  const tabStop = rows.find((verdict) => verdict.check_id === selected) ?? rows[0];
  const address = checkLink(null);
  return h(
    "section.card.checks",
    { "aria-label": "Checks", "data-list": true },
    h("input", {
      type: "search",
      placeholder: "Filter by id, description, tag or type",
      "aria-label": "Filter checks",
      "aria-keyshortcuts": "/",
      value: here.filter ?? "",
      oninput: act(({ target }) => narrow({ filter: target.value || null })),
    }),
    h(
      "div.rows",
      { "data-scroll": "list" },
      rows.map((verdict) =>
        keptRow(verdict, verdict.check_id === selected, verdict === tabStop, address),
      ),
      !shown.length && note("No check matches."),
      hidden > 0 &&
        button(
          `Show more (${number(hidden)} left)`,
          act(() => amend({ rows: most + BATCH })),
          {
            "data-step": true,
          },
        ),
    ),
  );
}

// `patch` skips a description that it has seen before, and most events change a single row.
function keptRow(verdict, selected, tabStop, address) {
  const look = [selected, tabStop, live.connected, address].join();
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
      href: checkLink(verdict.check_id),
      "aria-current": selected && "true",
      "data-step": "select",
      "data-arrive": selected && "nearest",
      // One tab stop for the whole list: the arrow keys move inside it.
      tabindex: tabStop ? 0 : -1,
    },
    verdictBadge(verdict),
    h("b.gist", null, verdict.check_id),
    stored(verdict) ?? h("small", null, duration(verdict.duration_ms)),
    h("span.gist", null, gist(verdict)),
  );
}

function stored({ origin: from }) {
  if (!from || from.kind === "run") return null;
  return h("small", { title: origin(from) }, from.kind === "team" ? "from the team" : "stored");
}

function gist(verdict) {
  const { total, pending } = verdict.cases ?? {};
  if (pending && pending < total) return `${number(total - pending)} of ${number(total)} done`;
  if (verdict.state !== "current") return `Because ${cause(verdict.cause)}.`;
  return (verdict.status !== "passed" && verdict.reason) || verdict.description;
}
