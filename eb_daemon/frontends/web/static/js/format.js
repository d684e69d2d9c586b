// Numbers, times, places and causes as people read them.

export const NONE = "–";

const dollars = { style: "currency", currency: "USD" };
const cents = new Intl.NumberFormat("en-US", dollars);
const fractions = new Intl.NumberFormat("en-US", { ...dollars, maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en-US");
const clock = {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
};
const thisYear = new Intl.DateTimeFormat(undefined, clock);
const anyYear = new Intl.DateTimeFormat(undefined, { ...clock, year: "numeric" });

export function number(value) {
  return whole.format(value);
}

export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** Never rounds to 100% or 0%: one failure in 100,000 runs must still show. */
export function percent(share) {
  if (share == null) return NONE;
  if (share > 0.999 && share < 1) return ">99.9%";
  if (share > 0 && share < 0.001) return "<0.1%";
  return `${Number((share * 100).toFixed(1))}%`;
}

export function money(usd) {
  if (usd == null) return NONE;
  return (usd && Math.abs(usd) < 0.1 ? fractions : cents).format(usd);
}

/** What these verdicts' last runs cost. Empty when no agent reported anything. */
export function usage(verdicts) {
  const sum = (name, words) => {
    const known = verdicts.map(({ details }) => details[name]).filter(Number.isFinite);
    return known.length > 0 && words(known.reduce((a, b) => a + b));
  };
  return [sum("tokens", (n) => count(n, "token")), sum("cost_usd", money)]
    .filter(Boolean)
    .join(", ");
}

export function duration(ms) {
  if (ms == null) return "";
  if (ms < 1000) return `${ms} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor((ms % 60_000) / 1000)} s`;
}

export function moment(text) {
  if (text == null) return NONE;
  const date = new Date(text);
  if (Number.isNaN(date.getTime())) return String(text);
  return (date.getFullYear() === new Date().getFullYear() ? thisYear : anyYear).format(date);
}

/** As `agent_key` decides: names that differ only in case and separators are one agent's. */
export function sameAgent(one, other) {
  const key = (name) =>
    name
      .normalize("NFC")
      .toLowerCase()
      .replace(/[\s_./:\u2010-\u2015-]+/g, "-")
      .replace(/(?<![0-9])-|-(?![0-9])/g, "") || name;
  return key(one ?? "") === key(other ?? "");
}

/** Runs need not name their agent, and then it is `null`. */
export function agentName(agent) {
  return agent ?? "(no agent)";
}

export function place({ path, line, column }) {
  return [path, line, column].filter(Boolean).join(":");
}

/** The store's file names mean nothing to people. */
export function isSubmitted(path) {
  return path.startsWith(".eval-banana/runs/");
}

/** JSON, so that the text "7" and the number 7 look different. */
export function literal(value) {
  return value === undefined ? NONE : JSON.stringify(value);
}

export function origin({ kind }) {
  const words = { run: "Run here", machine: "This machine's store", team: "The team's store" };
  return words[kind] ?? kind;
}

export function cause({ kind, paths = [] }) {
  if (paths.length && paths.every(isSubmitted)) return "runs were submitted";
  const more = paths.length > 3 ? ` and ${number(paths.length - 3)} more` : "";
  const named = paths.slice(0, 3).join(", ") + more;
  const sentences = {
    new: "it had not run before",
    definition: "its definition changed",
    changed: `${named || "an input"} changed`,
    environment: `${named || "the environment"} changed`,
    expired: "its verdict expired",
    needs: `${named} ${paths.length > 1 ? "are" : "is"} not current`,
    requested: "a manual run was requested",
  };
  return sentences[kind] ?? kind;
}
