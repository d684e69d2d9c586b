// An agent's incidents, open ones first, each with examples of what went wrong.

import { ask } from "../answers.js";
import { h } from "../dom.js";
import { count, moment, number, sameAgent } from "../format.js";
import { live } from "../live.js";
import { act } from "../redraw.js";
import { amend, link, positive } from "../route.js";
import { liveBadge } from "./badge.js";
import { failureTable } from "./failures.js";
import { answered, button, note, section } from "./parts.js";

const BATCH = 5;

export function allIncidents() {
  return ask("incidents", {}, live.revision);
}

export function incidents(agent, here) {
  const rows = positive(here.incidents, BATCH);
  const own = ({ incidents }) =>
    list(
      incidents.filter((each) => sameAgent(each.agent, agent)),
      rows,
    );
  return section("Incidents", null, answered(allIncidents(), own));
}

function list(incidents, rows) {
  if (!incidents.length) return h("div.card", null, note("No incidents."));
  const hidden = incidents.length - rows;
  return h(
    "div.card.divided",
    null,
    incidents.slice(0, rows).map(entry),
    hidden > 0 &&
      h(
        "footer",
        null,
        button(
          `Show more (${number(hidden)} left)`,
          act(() => amend({ incidents: rows * 4 })),
        ),
      ),
  );
}

function entry(incident) {
  const { id, agent, state, check_id, signature, first_seen, last_seen, examples } = incident;
  const all =
    incident.count === 1 ? "Show in the list of runs" : `Show all ${count(incident.count, "run")}`;
  return h(
    "details.incident",
    { key: id, id: `incident-${id}` },
    h(
      "summary",
      null,
      liveBadge(state === "open" ? "failed" : "passed", state),
      h("span.gist", null, h("b", null, check_id), " ", h("code", null, signature)),
      h("span", null, count(incident.count, "run")),
      h("small", null, [...new Set([first_seen, last_seen].map(moment))].join(" – ")),
    ),
    failureTable(examples, true),
    h("p", null, h("a", { href: link("agents", { agent: agent ?? "", incident: id }) }, all)),
  );
}
