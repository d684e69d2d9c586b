// The page that writes a new rule: fill in, read the YAML, try it on recent runs, save.

import { post } from "../api.js";
import { h } from "../dom.js";
import { count, number } from "../format.js";
import { live } from "../live.js";
import { drawNow, redraw } from "../redraw.js";
import { go, link } from "../route.js";
import { badge } from "./badge.js";
import { failureTable } from "./failures.js";
import { button, code, listing, note, section } from "./parts.js";
import { field, NAMING, SCOPE, SELECT, TYPES } from "./rule-fields.js";

/** By agent, so that looking at its runs in between loses nothing. */
const drafts = new Map();

export function rulePage({ agent = "" }) {
  if (!drafts.has(agent)) drafts.set(agent, newDraft(agent));
  const draft = drafts.get(agent);
  if (live.connected && !draft.located) locate(draft);
  return h(
    "div.rule-page",
    { key: agent },
    h("a", { href: link("agents", { agent: agent || null }) }, `← ${agent || "Agents"}`),
    h("h2", null, "New rule"),
    h("div.columns", null, form(draft), h("div", null, preview(draft), trial(draft))),
  );
}

function newDraft(agent) {
  return { agent, type: "json_schema", values: { agent }, faults: [], edits: 0 };
}

function fieldsOf({ type }) {
  // A tool call is no part of the output, so there is nothing to select from.
  return [...NAMING, ...TYPES[type].fields, ...(type === "tool_call" ? [] : [SELECT]), ...SCOPE];
}

function filledIn(draft) {
  const entries = fieldsOf(draft).map(({ name }) => [name, draft.values[name] ?? ""]);
  return { type: draft.type, fields: Object.fromEntries(entries) };
}

// The new rule must look for runs where the agent's other rules find them.
async function locate(draft) {
  draft.located = true;
  try {
    const { runs } = await post("rules/source", { agent: draft.agent || null });
    draft.values.runs ??= runs.join("\n");
  } catch (error) {
    draft.faults = [{ message: error.message }];
  }
  edited(draft);
}

async function edited(draft) {
  const edit = ++draft.edits;
  draft.trial = undefined;
  drawNow();
  // Half-typed JSON is no reason to complain yet: the last YAML that could be written stays.
  const written = await post("rules/preview", filledIn(draft)).catch(() => null);
  if (edit !== draft.edits) return;
  draft.file = written ?? draft.file;
  draft.lagging = !written;
  redraw();
}

async function send(draft, step) {
  if (draft.busy) return undefined;
  Object.assign(draft, { busy: true, faults: [], trial: undefined });
  drawNow();
  try {
    return await post(`rules/${step}`, filledIn(draft));
  } catch (error) {
    draft.faults = error.faults?.length ? error.faults : [{ message: error.message }];
    return undefined;
  } finally {
    draft.busy = false;
    drawNow();
    document.querySelector("[aria-invalid]")?.focus();
  }
}

async function tryOut(draft) {
  const edit = draft.edits;
  const trial = await send(draft, "try");
  if (edit === draft.edits) draft.trial = trial;
  redraw();
}

async function save(draft) {
  const saved = await send(draft, "save");
  if (!saved) return;
  go("checks", { check: saved.check_id });
  drafts.delete(draft.agent);
}

function form(draft) {
  const fields = fieldsOf(draft);
  const change = (name, value) => {
    draft.values[name] = value;
    draft.faults = draft.faults.filter((fault) => fault.field !== name);
    edited(draft);
  };
  const control = (spec) => {
    const fault = draft.faults.find((each) => each.field === spec.name)?.message;
    return field(spec, draft.values[spec.name] ?? "", fault, change);
  };
  const unplaced = draft.faults.filter((fault) => !fields.some(({ name }) => name === fault.field));
  const onsubmit = (event) => {
    event.preventDefault();
    tryOut(draft);
  };
  const waiting = { disabled: !live.connected, "aria-disabled": String(Boolean(draft.busy)) };
  return h(
    "form.card",
    { "aria-label": "New rule", onsubmit },
    h(
      "fieldset",
      null,
      h("legend", null, "Type"),
      Object.keys(TYPES).map((type) => choice(draft, type)),
    ),
    fields.map(control),
    unplaced.map((fault) => h("p.fault", { role: "alert" }, fault.message)),
    h(
      "div.cluster",
      null,
      h("button", { type: "submit", ...waiting }, "Try on recent runs"),
      button("Save rule", () => save(draft), { class: "primary", ...waiting }),
    ),
  );
}

function choice(draft, type) {
  const onchange = () => edited(Object.assign(draft, { type, faults: [] }));
  const radio = h("input", { type: "radio", name: "type", checked: draft.type === type, onchange });
  return h("label", null, radio, TYPES[type].label);
}

function preview({ file, lagging }) {
  return section(
    "YAML",
    file?.path && code(file.path),
    h("div", { class: lagging ? "outdated" : null }, listing("The rule's file", file?.yaml ?? "")),
  );
}

function trial({ trial, busy }) {
  const hint = note(busy ? "Trying…" : "Trying a rule changes nothing on disk.");
  return section(
    "Trial",
    null,
    h("div.card.trial", { role: "status" }, trial ? outcome(trial) : hint),
  );
}

function outcome({ subjects, passed, failed, failures, warnings }) {
  const tally = `${number(passed)} of the newest ${count(subjects, "run")} passed`;
  return [
    subjects
      ? h("p", null, badge(failed ? "failed" : "passed", `${number(failed)} failed`), tally)
      : h("p", null, badge("error", "no runs"), "The rule found nothing to look at."),
    warnings.map((warning) => note(warning)),
    failures.length > 0 && failureTable(failures),
    failed > failures.length && note(`${number(failed - failures.length)} more failed.`),
  ];
}
