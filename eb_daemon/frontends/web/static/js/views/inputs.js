// What a check depends on: its programs and the project's files first, and the rest folded.

import { h } from "../dom.js";
import { count, moment, number } from "../format.js";
import { code, fold, note, section } from "./parts.js";

const MOST_FOLDERS = 12;
const MOST_NAMES = 24;
const MOST_INPUTS = 500;
const AREAS = {
  project: "Project",
  globs: "Globs",
  packages: "Packages",
  system: "System files",
  environment: "Variables",
};
const KINDS = {
  content: "It read the file. The bytes count.",
  presence: "It looked for the path. Only whether it exists, and its type and mode, count.",
  stat: "It asked for the file's size or time. Those count.",
  listing: "It listed the folder. The names in it count.",
  module: "It imported this name. A new module that would take its place counts.",
  glob: "Every file that matches counts.",
  project: "Not all that it read was seen, so every file that is not ignored counts.",
  environment: "It read the variable. The daemon's value counts.",
  call: "A judge asked this. The answer counts.",
};

export function inputs(explanation) {
  const { check_id, exact, inexact_because, remedy, inputs, outputs, programs, groups } =
    explanation;
  const whose = explanation.case !== null && [", of ", code(explanation.case)];
  const own = groups.filter(isOwn).slice(0, MOST_FOLDERS);
  const rest = groups.filter((group) => !own.includes(group));
  const folded = rest.reduce((sum, group) => sum + group.count, 0);
  const started = programs.length > 0 && row("Programs", names(programs));
  // The daemon's groups leave out a judge's calls, which are inputs too.
  const calls = inputs.filter(({ kind }) => kind === "call").length;
  const asked = calls > 0 && row("Calls", note("The answers that are listed under Calls"), calls);
  return section(
    "Inputs",
    note(`${number(inputs.length)}, ${exact ? "exact" : "inexact"}`, whose),
    inexact_because.length > 0 && note(`Inexact because ${inexact_because.join("; ")}. `, remedy),
    (started || asked || own.length > 0) && h("dl.groups", null, started, asked, own.map(group)),
    outputs.length > 0 && note("Its own outputs, which never run it again: ", outputs.join(", ")),
    rest.length > 0 &&
      fold(
        "other-inputs",
        [count(folded, own.length ? "more input" : "input"), " ", h("small", null, areasOf(rest))],
        h("dl.groups", null, rest.slice(0, MOST_INPUTS).map(group)),
      ),
    inputs.length > 0 && fold("every-input", "Every input, with its kind", every(check_id, inputs)),
  );
}

export function differences({ nearest, last_pass }) {
  const line = ({ path, how }) => h("li", null, code(path), h("small", null, how));
  const since = (title, stored) =>
    stored?.differences.length > 0 &&
    section(
      title,
      note(`${count(stored.count, "input")}, since ${moment(stored.origin.at)}`),
      h("ul.inputs", { tabindex: 0, "aria-label": title }, stored.differences.map(line)),
    );
  return [
    since("Changed since it last passed", last_pass),
    since(`Changed since a stored run that ${nearest?.status}`, nearest),
  ];
}

function isOwn({ area, folder, read, listed }) {
  if (area === "folder") return folder !== ".git" && (read.length > 0 || listed);
  return area === "project" || area === "globs";
}

function areasOf(groups) {
  const words = ({ area, folder }) => {
    if (area !== "folder") return AREAS[area].toLowerCase();
    return folder === ".git" ? "git's files" : "other folders";
  };
  return [...new Set(groups.map(words))].join(", ");
}

function group({ area, folder, count: size, read, looked_for, listed }) {
  if (area === "project") return row(AREAS.project, note("Every file that is not ignored"), size);
  if (area === "environment" && read.includes("*"))
    return row(AREAS[area], note("Every variable"), size);
  const sought =
    looked_for.length > 0 &&
    h("div.sought", null, h("small", null, "Looked for"), names(looked_for));
  const unnamed = size - read.length - looked_for.length - listed;
  const contents = [
    names(read),
    listed && h("small", null, read.length ? "and its list of names" : "Its list of names"),
    sought,
    area === "folder" && unnamed > 0 && h("small", null, count(unnamed, "other look-up")),
  ];
  return row(folder ? code(`${folder}/`) : AREAS[area], contents, size);
}

/** `size` is how many inputs it stands for. A name may be several, and some have none. */
function row(label, contents, size) {
  return h(
    "div",
    null,
    h("dt", null, label),
    h("dd", null, contents),
    size && h("dd.size", { title: count(size, "input") }, number(size)),
  );
}

function names(all) {
  const more = all.length - MOST_NAMES;
  return [
    all.slice(0, MOST_NAMES).map(code),
    more > 0 && h("small", null, `and ${number(more)} more`),
  ];
}

function every(check, inputs) {
  const kinds = [...new Set(inputs.map(({ kind }) => kind))];
  const line = ({ path, kind }) =>
    h("li", null, code(path), h("small", { title: KINDS[kind] }, kind));
  const more = inputs.length - MOST_INPUTS;
  return [
    h(
      "dl.groups.kinds",
      null,
      kinds.map((kind) => row(kind, KINDS[kind])),
    ),
    h("ul.inputs", { tabindex: 0, "aria-label": "Paths" }, inputs.slice(0, MOST_INPUTS).map(line)),
    more > 0 && note(`${number(more)} more: `, code(`eb-client explain ${check} --all`)),
  ];
}
