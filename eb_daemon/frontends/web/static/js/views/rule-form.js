// The page that writes a new rule: fill in, read the YAML, try it, save.

import { ask, askServer } from "../answers.js";
import { post } from "../api.js";
import { h } from "../dom.js";
import { count, sameAgent } from "../format.js";
import { live } from "../live.js";
import { drawNow, redraw } from "../redraw.js";
import { go, lastLink, link, route } from "../route.js";
import { recall, remember } from "../session.js";
import { button, code, listing, note, section } from "./parts.js";
import { field, NAMING, PART, RUN_AT, SCOPE, TYPES } from "./rule-fields.js";
import { trialOf } from "./trial.js";

/** By agent, so that looking at its runs in between loses nothing. */
const drafts = new Map();

export function rulePage({ agent = "" }) {
  if (!drafts.has(agent)) drafts.set(agent, newDraft(agent));
  const draft = drafts.get(agent);
  if (!draft.located) locate(draft);
  review(draft);
  const list = lastLink("agents");
  const back = route(list).agent === agent ? list : link("agents", { agent: agent || null });
  return h(
    "div.rule-page",
    { key: agent },
    h("a", { href: back }, `← ${agent || "Agents"}`),
    h("h2", null, "New rule"),
    h("div.columns", null, form(draft), h("div.beside", null, trialOf(draft), preview(draft))),
  );
}

/** What is wrong so far, and whether the runs that the trial judged are still those on disk. */
function review(draft) {
  const version = `${live.revision} ${draft.trials}`;
  const answer = askServer("rules/review", filledIn(draft), version);
  // The last one stays until the next is here, or its messages would flicker with each key.
  draft.review = answer.value ?? draft.review;
  const isAfterTrial = answer.value && answer.version.endsWith(` ${draft.trials}`);
  if (draft.trial && isAfterTrial && answer.value.files_digest !== draft.trial.files_digest) {
    draft.trial.outdated = true;
  }
}

function newDraft(agent) {
  const kept = recall(`draft ${agent}`);
  const counters = { edits: 0, trials: 0 };
  return { agent, type: "json_schema", values: { agent }, ...kept, faults: [], ...counters };
}

function fieldsOf({ type, values }) {
  // A tool call is no part of the output, so there is nothing to select from.
  const part = type === "tool_call" ? [] : PART;
  return [
    ...NAMING,
    ...TYPES[type].fields,
    ...part,
    ...SCOPE,
    ...("run_at" in values ? [RUN_AT] : []),
  ];
}

function filledIn(draft) {
  const entries = fieldsOf(draft).map(({ name }) => [name, draft.values[name] ?? ""]);
  return { type: draft.type, fields: Object.fromEntries(entries) };
}

// The new rule must look for the agent's runs in the files where they were found.
function locate(draft) {
  const agents = ask("stats", { agent: draft.agent || null }).value?.agents;
  if (!agents) return;
  draft.located = true;
  const sources = agents.find(({ agent }) => sameAgent(agent, draft.agent))?.sources ?? [];
  if (draft.values.runs === undefined && sources.length) {
    const [{ run_at }] = sources;
    const globs = sources.filter((source) => source.run_at === run_at).map(({ glob }) => glob);
    Object.assign(draft.values, { runs: globs.join("\n") }, run_at && { run_at });
  }
  queueMicrotask(() => edited(draft)); // It draws, and this is part of a draw.
}

async function edited(draft) {
  const edit = ++draft.edits;
  draft.trial = undefined;
  remember(`draft ${draft.agent}`, { type: draft.type, values: draft.values });
  drawNow();
  // Half-typed JSON is no reason to complain yet: the last YAML that could be written stays.
  const written = await post("rules/preview", filledIn(draft)).catch(() => null);
  if (edit !== draft.edits) return;
  draft.file = written ?? draft.file;
  draft.lagging = !written;
  redraw();
}

async function send(draft, step, body = filledIn(draft)) {
  if (draft.busy) return undefined;
  Object.assign(draft, { busy: true, faults: [] });
  drawNow();
  try {
    return await post(`rules/${step}`, body);
  } catch (error) {
    draft.faults = error.faults?.length ? error.faults : [{ message: error.message }];
    return undefined;
  } finally {
    draft.busy = false;
    drawNow();
    turnToFault(draft.faults);
  }
}

function turnToFault(faults) {
  const control = document.querySelector("[aria-invalid]");
  control?.focus();
  const line = faults.find(({ field }) => control?.id === `rule-${field}`)?.line;
  if (!line) return;
  const lines = control.value.split("\n");
  const end = lines.slice(0, line).join("\n").length;
  control.setSelectionRange(end - (lines[line - 1]?.trimStart().length ?? 0), end);
  control.scrollTop =
    ((line - 0.5) / lines.length) * control.scrollHeight - control.clientHeight / 2;
}

async function tryOut(draft) {
  const edit = draft.edits;
  draft.trial = undefined;
  const trial = await send(draft, "try");
  if (edit === draft.edits) draft.trial = trial;
  draft.trials += 1;
  redraw();
}

/** Runs may have come since the trial. A warning or another verdict has to be seen first. */
async function save(draft) {
  if (draft.busy) return;
  const seen = draft.trial;
  await tryOut(draft);
  const { trial } = draft;
  if (!trial || (seen && seen.status !== trial.status)) return;
  if (isDoubtful(trial) && !isDoubtful(seen)) return;
  const saved = await send(draft, "save");
  if (!saved) return;
  go("checks", { check: saved.check_id });
  drafts.delete(draft.agent);
  remember(`draft ${draft.agent}`, null);
}

function isDoubtful(trial) {
  return trial?.status === "error" || trial?.warnings.length > 0;
}

async function draftSchema(draft) {
  const drafted = await send(draft, "schema", { agent: draft.values.agent || null });
  if (!drafted) return;
  draft.drafted = { ...drafted, replaced: draft.values.schema ?? "" };
  setSchema(draft, drafted.schema);
}

function setSchema(draft, schema) {
  draft.values.schema = schema;
  edited(draft);
}

/** A draft describes the whole output, so there is none for a rule that selects a part. */
function schemaTools(draft) {
  const { drafted, values } = draft;
  if (drafted && drafted.schema === values.schema) {
    const undo = button("Undo", () => setSchema(draft, drafted.replaced), { class: "small" });
    return h("div.cluster", null, note(`Drafted from ${count(drafted.runs, "run")}`), undo);
  }
  const props = { class: "small", disabled: !live.connected };
  return !values.select && button("Draft from recent runs", () => draftSchema(draft), props);
}

function form(draft) {
  const fields = fieldsOf(draft);
  const warnings = (draft.trial ?? draft.review)?.warnings ?? [];
  const change = (name, value) => {
    draft.values[name] = value;
    draft.faults = draft.faults.filter((fault) => fault.field !== name);
    edited(draft);
  };
  const control = (spec) => {
    const own = ({ field }) => field === spec.name;
    const state = {
      value: draft.values[spec.name] ?? "",
      faults: (draft.faults.some(own) ? draft.faults : (draft.review?.faults ?? [])).filter(own),
      warnings: warnings.filter(own),
      beside: spec.name === "schema" && schemaTools(draft),
    };
    return field(spec, state, change);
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
      h("button", { type: "submit", ...waiting }, "Try the rule"),
      button(isDoubtful(draft.trial) ? "Save anyway" : "Save rule", () => save(draft), {
        class: "primary",
        ...waiting,
      }),
    ),
  );
}

function choice(draft, type) {
  const onchange = () => edited(Object.assign(draft, { type, faults: [] }));
  const radio = h("input", {
    id: `type-${type}`,
    type: "radio",
    name: "type",
    checked: draft.type === type,
    onchange,
  });
  return h("label", null, radio, TYPES[type].label);
}

function preview({ file, lagging }) {
  return section(
    "YAML",
    file?.path && code(file.path),
    h("div", { class: lagging ? "outdated" : null }, listing("The rule's file", file?.yaml ?? "")),
  );
}
