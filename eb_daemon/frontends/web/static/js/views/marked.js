// An output or a call's arguments in full, with the places that rules object to marked.

import { h } from "../dom.js";
import { jsonLines, nearestLine } from "../json-lines.js";
import { expectation } from "./failures.js";

// Past this, unmarked lines are plain text, which is one node however long it is.
const MOST_COLOURED_LINES = 3000;

/** `failures` are a run's failed results, if `text` is its `output_json`. */
export function markedJson(label, text, failures = []) {
  const lines = jsonLines(text);
  const [marked, remarks] = [new Set(), new Map()];
  const objections = failures.filter(({ at }) => at?.startsWith("$"));
  for (const failure of objections.filter(({ at }) => at !== "$")) {
    const index = nearestLine(lines, failure.at);
    const line = lines[index];
    const absent = line.path !== failure.at && /^[{[]/.test(line.value);
    if (!absent) for (let each = index; each <= line.last; each += 1) marked.add(each);
    const words = absent ? `${failure.at} is missing` : `expected ${expectation(failure)}`;
    const own = remark(failure, words, line.depth + Number(absent));
    remarks.set(index, [...(remarks.get(index) ?? []), own]);
  }
  const found = matchesIn(text, "output_json", failures);
  const isMatched = ({ key, keyAt, value, valueAt }) =>
    found.some(({ start, end }) => start < valueAt + value.length && end > (key ? keyAt : valueAt));
  const indent = (line) => "  ".repeat(line.depth);
  const coloured = (line, index) =>
    h(
      marked.has(index) ? "mark.line" : "span.line",
      { "--depth": line.depth },
      indent(line),
      line.key && [h("span.key", null, withMatches(line.key, line.keyAt, found)), ": "],
      h("span", { class: kindOf(line.value) }, withMatches(line.value, line.valueAt, found)),
      line.comma && ",",
    );
  const parts = [];
  for (const [index, line] of lines.entries()) {
    if (lines.length <= MOST_COLOURED_LINES || remarks.has(index) || isMatched(line)) {
      parts.push([coloured(line, index), remarks.get(index)]);
    } else {
      const plain = `${indent(line)}${line.key ? `${line.key}: ` : ""}${line.value}`;
      const above = typeof parts.at(-1) === "string" ? `${parts.pop()}\n` : "";
      parts.push(`${above}${plain}${line.comma ? "," : ""}`);
    }
  }
  return block(label, parts);
}

export function markedText(label, text, failures = []) {
  const found = matchesIn(text, "output", failures);
  return block(label, h("span.line.prose", null, withMatches(text, 0, found)));
}

function block(label, content) {
  return h("pre.marked", { role: "group", "aria-label": label }, content);
}

function remark({ check_id }, words, depth) {
  const props = { "--depth": depth, "data-breaks": check_id };
  return h("span.remark", props, h("b", null, check_id), " ", words);
}

function kindOf(value) {
  if (value.startsWith('"')) return "string";
  return /^[{}[\]]/.test(value) ? null : "scalar";
}

/** In order. The daemon counts code points, and JavaScript counts halves of some. */
function matchesIn(text, form, failures) {
  const inUnits = (points) => {
    let units = 0;
    for (let left = points; left > 0; left -= 1) units += text.codePointAt(units) > 0xffff ? 2 : 1;
    return units;
  };
  const own = ({ check_id, matches = [] }) =>
    matches
      .filter(({ within }) => within === form)
      .map(({ start, end }) => ({ check_id, start: inUnits(start), end: inUnits(end) }));
  return failures.flatMap(own).sort((a, b) => a.start - b.start);
}

/** `part` begins at `offset` in the text that the matches are in. */
function withMatches(part, offset, matches) {
  const pieces = [];
  let done = 0;
  for (const { check_id, start, end } of matches) {
    if (start - offset >= part.length || end <= offset) continue;
    // One that lies within another leaves an empty mark, which can still be scrolled to.
    const from = Math.max(done, start - offset);
    const to = Math.max(from, end - offset);
    const mark = h("mark", { "data-breaks": check_id }, part.slice(from, to));
    pieces.push(part.slice(done, from), mark);
    done = to;
  }
  return [pieces, part.slice(done)];
}
