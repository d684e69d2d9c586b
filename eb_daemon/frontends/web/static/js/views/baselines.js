// What cases are compared with, and how many have become worse and better since.

import { ask } from "../answers.js";
import { takeBaseline } from "../commands.js";
import { h } from "../dom.js";
import { moment, number } from "../format.js";
import { live } from "../live.js";
import { act } from "../redraw.js";
import { checkLink } from "../route.js";
import { button, note } from "./parts.js";

const MOST_DATASETS = 10;
const TOO_MANY = "A rule with over 10,000 failing subjects cannot say which of them changed.";

export const TONES = { worse: "failed", better: "passed" };

/** The argument `since`. Without a name in the address, it is the newest baseline. */
export function sinceIn(here) {
  return here.since || true;
}

/** `since` is that of a page of cases, if one has come. `narrow` changes the address. */
export function baselineBar(here, since, narrow) {
  const baselines = ask("baselines", {}, live.version).value?.baselines;
  if (!baselines) return null;
  const take = async () => {
    await takeBaseline();
    narrow({ since: null, change: null });
  };
  const way = (change) =>
    button(
      [h("b", null, since ? number(since[change]) : "–"), " ", change],
      act(() => narrow({ change: here.change === change ? null : change })),
      {
        class: "chip",
        "data-tone": since?.[change] ? TONES[change] : "unknown",
        "aria-pressed": String(here.change === change),
        "aria-keyshortcuts": change === "worse" && "w",
      },
    );
  const comparison = (baselines.length > 0 || here.since || here.change) && [
    way("worse"),
    way("better"),
    h("label", null, "since ", choice(baselines, here, narrow)),
  ];
  return h(
    "div.toolbar.since",
    { role: "group", "aria-label": "Since a baseline" },
    comparison || note("Take a baseline before an edit, to see what gets better and worse."),
    button("Take baseline", take, { disabled: !live.connected }),
    since?.uncompared.length > 0 &&
      h("p.fault.warning", null, `Not counted: ${since.uncompared.join(", ")}. `, TOO_MANY),
  );
}

function choice(baselines, here, narrow) {
  const option = ({ name, taken_at }) =>
    h("option", { key: name, value: name }, `${name} (${moment(taken_at)})`);
  const value = here.since || baselines[0]?.name || "";
  const isGone = !baselines.some(({ name }) => name === value);
  const onchange = act(({ target }) => narrow({ since: target.value }));
  return h(
    "select",
    { "aria-label": "Baseline", value, onchange },
    isGone && h("option", { value }, value ? `${value} (gone)` : "no baseline"),
    baselines.map(option),
  );
}

/** A dataset may well pass with rows that got worse, and then nothing else would lead to them. */
export function changedDatasets(here) {
  const datasets = [...live.checks.values()].filter(({ type }) => type === "dataset");
  const lines = datasets.slice(0, MOST_DATASETS).map((verdict) => changedRows(verdict, here));
  return lines.some(Boolean) && h("ul.changes", { "aria-label": "Changed rows" }, lines);
}

function changedRows({ check_id, state }, here) {
  // Counting them over and over would slow the run down.
  if (state === "queued" || state === "running") return null;
  const wanted = { check: check_id, since: sinceIn(here), limit: 0, look: false };
  const { since } = ask("cases", wanted, live.version).value ?? {};
  if (!since?.worse && !since?.better) return null;
  const way = (change) =>
    since[change] > 0 &&
    h(
      "a.badge",
      { href: checkLink(check_id, { change }), "data-tone": TONES[change] },
      `${number(since[change])} ${since[change] === 1 ? "row" : "rows"} got ${change} →`,
    );
  return h(
    "li.cluster",
    { key: check_id },
    h("b", null, check_id),
    way("worse"),
    way("better"),
    note(`since the baseline “${since.baseline.name}”`),
  );
}
