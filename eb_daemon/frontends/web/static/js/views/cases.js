// A check's cases, one page at a time, under the filters in the address.

import { ask, isAwaited } from "../answers.js";
import { h } from "../dom.js";
import { count, duration, number } from "../format.js";
import { live } from "../live.js";
import { act } from "../redraw.js";
import { amend, linkWith } from "../route.js";
import { changeBadge, verdictBadge } from "./badge.js";
import { baselineBar, sinceIn, TONES } from "./baselines.js";
import { grades, texts } from "./example.js";
import { backToLast, pageIn, pager } from "./pager.js";
import { answered, button, note, section } from "./parts.js";

const GROUPS = ["error", "failed", "pending", "stale", "passed", "skipped"];
const ALWAYS_OFFERED = ["failed", "passed"];

/** The last page stays until the next one is here, so that the pager keeps its place and focus. */
let shown = {};

export function nounOf({ type }) {
  return { dataset: "row", pytest: "test" }[type] ?? "case";
}

export function cases(verdict, here) {
  const { check_id: check, cases: counts } = verdict;
  const narrow = (changes) => amend({ check, p: null, ...changes });
  const filters = {
    status: GROUPS.includes(here.status) ? here.status : undefined,
    change: Object.hasOwn(TONES, here.change) ? here.change : undefined,
    search: here.search?.trim() || undefined,
  };
  const { offset, limit } = pageIn(here);
  const wanted = { check, ...filters, offset, limit, since: sinceIn(here), details: true };
  const answer = ask("cases", { ...wanted, current: true, look: false }, live.version);
  if (shown.check !== check) shown = { check };
  const retreat = answer.value && backToLast(offset, answer.value.total);
  if (retreat) narrow(retreat);
  else if (answer.value) shown = { check, value: answer.value, offset };

  const noun = nounOf(verdict);
  const isFiltered = Object.values(filters).some(Boolean);
  const ifNone = isFiltered ? `No ${noun} matches.` : `No ${noun}s.`;
  const arrive = isFiltered && !isAwaited(answer) && "nearest";
  const list = ({ total }) => [
    keptEntries(verdict),
    pager({ offset: shown.offset, total, noun, ifNone, labels: ["Previous", "Next"] }, (page) => {
      narrow(page);
      document.querySelector(".cases").scrollIntoView({ block: "start" });
    }),
  ];
  return section(
    `${noun[0].toUpperCase()}${noun.slice(1)}s`,
    note(progress(counts, noun)),
    h("div.shares", { "aria-hidden": "true" }, shares(counts)),
    h(
      "div.card.divided.cases",
      { "data-list": true, "data-arrive": arrive, "aria-busy": isAwaited(answer) },
      toolbar(counts, noun, here, narrow),
      baselineBar(here, shown.value?.since, narrow),
      answered({ ...answer, value: shown.value }, list),
    ),
  );
}

function progress({ total, pending }, noun) {
  return pending ? `${number(total - pending)} of ${count(total, noun)} done` : count(total, noun);
}

function shares(counts) {
  const share = (group) => h("span", { "data-tone": group, "--share": counts[group] });
  return GROUPS.map((group) => counts[group] > 0 && share(group));
}

function toolbar(counts, noun, here, narrow) {
  const chip = (group) =>
    (counts[group] > 0 || here.status === group || ALWAYS_OFFERED.includes(group)) &&
    button(
      [h("b", null, number(counts[group])), " ", group],
      act(() => narrow({ status: here.status === group ? null : group })),
      { class: "chip", "data-tone": group, "aria-pressed": String(here.status === group) },
    );
  return h(
    "div.toolbar",
    { role: "group", "aria-label": "Show only" },
    h("input", {
      type: "search",
      placeholder: `Search ${noun}s`,
      "aria-label": `Search ${noun}s`,
      "aria-keyshortcuts": "l",
      maxlength: 1000,
      value: here.search ?? "",
      oninput: act(({ target }) => narrow({ search: target.value || null })),
    }),
    GROUPS.map(chip),
  );
}

// Marking differences takes time, and most draws are about something else.
function keptEntries(verdict) {
  const look = [live.connected, location.hash].join();
  const { value } = shown;
  if (value.look !== look) {
    Object.assign(value, { look, entries: value.cases.map((each) => entry(each, verdict)) });
  }
  return value.entries;
}

function entry(each, verdict) {
  const { id, state, status, reason, change, duration_ms } = each;
  const isCurrent = state === "current";
  const telling = each.grades.filter((grade) => grade.change || isFailing(grade));
  return h(
    "div.case",
    { key: id },
    h(
      "a.head",
      { href: linkWith({ check: verdict.check_id, case: id }), "data-step": true },
      verdictBadge(each),
      h("b", null, id),
      changeBadge(change),
      h("small", null, isCurrent ? duration(duration_ms) : status && `last ${status}`),
    ),
    h(
      "div.body",
      { class: isCurrent ? null : "outdated" },
      texts(each, verdict, true),
      reason && h("p.why", { "data-tone": isFailing(each) ? status : "unknown" }, reason),
      grades(each, telling),
    ),
  );
}

function isFailing({ status }) {
  return status === "failed" || status === "error";
}
