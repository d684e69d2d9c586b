// The fields of the rule form, and the control that each one gets.

import { h } from "../dom.js";

const bounds = [
  { name: "min", label: "Minimum", half: true },
  { name: "max", label: "Maximum", half: true },
];

export const TYPES = {
  json_schema: {
    label: "JSON Schema",
    fields: [
      { name: "schema", label: "Schema", lines: 10, hint: "As JSON." },
      {
        name: "check_formats",
        label: "Formats",
        options: { "": "are checked", false: "are only notes" },
      },
    ],
  },
  regex: {
    label: "Pattern",
    fields: [
      {
        name: "pattern",
        label: "Pattern",
        hint: "Python syntax, searched for anywhere in the text.",
      },
      {
        name: "must_match",
        label: "It must",
        half: true,
        options: { "": "be found", false: "not be found" },
      },
      {
        name: "ignore_case",
        label: "Case",
        half: true,
        options: { "": "matters", true: "is ignored" },
      },
    ],
  },
  length: {
    label: "Length",
    fields: [
      ...bounds,
      { name: "unit", label: "Unit", options: { "": "characters", tokens: "tokens" } },
    ],
  },
  required_fields: {
    label: "Required fields",
    fields: [{ name: "fields", label: "Fields", lines: 4, hint: "One key or dotted path a line." }],
  },
  tool_call: {
    label: "Tool call",
    fields: [
      { name: "tool", label: "Tool", half: true },
      {
        name: "called",
        label: "It must",
        half: true,
        options: { "": "be called", false: "not be called" },
      },
      {
        name: "arguments",
        label: "Arguments",
        lines: 3,
        hint: "Optional. A JSON object that the call's arguments must include.",
      },
    ],
  },
  numeric_range: { label: "Numeric range", fields: bounds },
};

export const NAMING = [
  { name: "id", label: "Id", hint: "Letters, digits, _ and -. It also names the file." },
  { name: "description", label: "Description", prose: true, hint: "What must be true." },
];

export const PART = [
  { name: "select", label: "Select", half: true, hint: "Optional. A JSONPath, as in $.severity" },
  {
    name: "extract",
    label: "Look at",
    half: true,
    options: { "": "the whole output", json: "the last JSON in its text" },
  },
];

export const RUN_AT = { name: "run_at", label: "Runs at", hint: "A JSONPath into each record." };

export const SCOPE = [
  { name: "agent", label: "Agent", half: true, hint: "Empty means any in the run files." },
  {
    name: "runs",
    label: "Run files",
    half: true,
    lines: 1,
    hint: "Globs. Empty means submitted runs.",
  },
  { name: "last", label: "Newest runs only", half: true, hint: "Optional. How many." },
  { name: "min_pass_rate", label: "Minimum pass rate", half: true, hint: "0 to 1. By default 1." },
  {
    name: "allow_empty",
    label: "While there are no runs",
    half: true,
    options: { "": "fail", true: "pass" },
  },
];

/** `faults` and `warnings` are its own messages. `beside` goes next to the label. */
export function field(spec, { value, faults, warnings, beside }, change) {
  const { name, label, hint, half, lines, options, prose } = spec;
  const id = `rule-${name}`;
  const props = {
    id,
    value,
    class: prose || options ? null : "mono",
    spellcheck: String(Boolean(prose)),
    autocomplete: "off",
    "aria-invalid": faults.length > 0 && "true",
    "aria-describedby": `${id}-hint`,
    oninput: ({ target }) => change(name, target.value),
  };
  const option = ([value, text]) => h("option", { value }, text);
  let control = h("input", props);
  if (lines) control = h("textarea", { ...props, rows: lines, wrap: "off" });
  if (options) control = h("select", props, Object.entries(options).map(option));
  return h(
    "div.field",
    { key: name, class: half ? "half" : null },
    h("div.spread", null, h("label", { for: id }, label), beside),
    control,
    h(
      "div",
      { id: `${id}-hint` },
      faults.map(({ message }) => h("p.fault", null, message)),
      warnings.map(({ message }) => h("p.fault.warning", null, message)),
      !faults.length && !warnings.length && h("p.note", null, hint),
    ),
  );
}
