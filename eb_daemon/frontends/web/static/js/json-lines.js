// Indents JSON text, and gives each line its path as the daemon writes it in a failure's `at`.
//
// It works on the text, since parsing would reorder keys, round numbers and refuse `NaN`.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;
const NAME = /^[A-Za-z_][A-Za-z0-9_]*$/;
const LONGEST_KEY = 80;

/**
 * Lines of `{ depth, key, keyAt, value, valueAt, comma, path, last }`. `keyAt` and `valueAt` are
 * offsets in the text, and `last` is the line where the value ends.
 */
export function jsonLines(text) {
  const lines = [];
  const open = [];
  let key, keyAt;
  for (const { 0: token, index: valueAt } of text.matchAll(TOKEN)) {
    const parent = open.at(-1);
    if (token === ":") continue;
    if (token === ",") {
      lines.at(-1).comma = true;
    } else if (token === "}" || token === "]") {
      open.pop().line.last = lines.length;
      lines.push({ depth: open.length, value: token, valueAt });
    } else if (parent?.line.value === "{" && key === undefined) {
      [key, keyAt] = [token, valueAt];
    } else {
      const step = parent && (key === undefined ? `[${parent.items++}]` : keyStep(key));
      const path = parent ? parent.line.path + step : "$";
      const [depth, last] = [open.length, lines.length];
      const line = { depth, key, keyAt, value: token, valueAt, path, last };
      lines.push(line);
      key = undefined;
      if (token === "{" || token === "[") open.push({ line, items: 0 });
    }
  }
  return lines;
}

/** The line at `path`, or else that of the nearest value around it. */
export function nearestLine(lines, path) {
  const leadsThere = (line) =>
    line.path && path.startsWith(line.path) && /^($|[.[])/.test(path.slice(line.path.length));
  return lines.findLastIndex(leadsThere);
}

function keyStep(token) {
  const name = JSON.parse(token);
  const letters = [...name];
  const cut =
    letters.length > LONGEST_KEY ? `${letters.slice(0, LONGEST_KEY - 1).join("")}…` : name;
  return NAME.test(name) ? `.${cut}` : `[${JSON.stringify(cut)}]`;
}
