// An agent's incidents, open ones first, each with examples of what went wrong.

import { ask } from "../answers.js";
import { h } from "../dom.js";
import { count, moment, number } from "../format.js";
import { live } from "../live.js";
import { act } from "../redraw.js";
import { liveBadge } from "./badge.js";
import { failureTable } from "./failures.js";
import { answered, button, note, section } from "./parts.js";

const BATCH = 5;

let rows = BATCH;

export function allIncidents() {
  return ask("incidents", {}, live.revision);
}

export function incidents(agent) {
  const own = ({ incidents }) => list(incidents.filter((incident) => incident.agent === agent));
  return section("Incidents", null, answered(allIncidents(), own));
}

function list(incidents) {
  if (!incidents.length) return h("div.card", null, note("No incidents."));
  const hidden = incidents.length - rows;
  return h(
    "div.card",
    null,
    incidents.slice(0, rows).map(entry),
    hidden > 0 &&
      h(
        "footer",
        null,
        button(
          `Show more (${number(hidden)} left)`,
          act(() => (rows *= 4)),
        ),
      ),
  );
}

function entry(incident) {
  const { id, state, check_id, signature, first_seen, last_seen, examples } = incident;
  return h(
    "details.incident",
    { key: id },
    h(
      "summary",
      null,
      liveBadge(state === "open" ? "failed" : "passed", state),
      h("span.gist", null, h("b", null, check_id), " ", h("code", null, signature)),
      h("span", null, count(incident.count, "run")),
      h("small", null, `${moment(first_seen)} – ${moment(last_seen)}`),
    ),
    failureTable(examples),
  );
}
