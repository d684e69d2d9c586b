// The agents page: one agent's figures, plots, incidents, rules and runs.

import { ask } from "../answers.js";
import { h } from "../dom.js";
import { money, number, percent } from "../format.js";
import { live } from "../live.js";
import { link } from "../route.js";
import { verdictBadge } from "./badge.js";
import { incidents } from "./incidents.js";
import { answered, code, empty, note, section } from "./parts.js";
import { plots } from "./plots.js";
import { runs } from "./runs.js";

export function agentsPage(here) {
  return answered(ask("stats", {}, live.revision), ({ agents }) => {
    if (!agents.length) {
      const how = [
        code("eb-client submit run.json"),
        ", or point a rule's ",
        code("runs"),
        " at files.",
      ];
      return empty("No agent runs yet", "Hand one in with ", how);
    }
    const chosen =
      here.agent === undefined ? agents[0] : agents.find((a) => a.agent === here.agent);
    return [
      h(
        "nav.agents",
        { "aria-label": "Agents" },
        agents.map((each) => tab(each, each === chosen)),
      ),
      chosen ? about(chosen) : empty("No such agent", code(here.agent), " has no runs."),
    ];
  });
}

function tab({ agent, runs }, current) {
  return h(
    "a",
    { key: agent, href: link("agents", { agent }), "aria-current": current && "true" },
    h("b", null, agent),
    h("small", null, number(runs)),
  );
}

function about(stats) {
  const { agent } = stats;
  return h(
    "article.agent",
    { key: agent, "aria-label": agent },
    figures(stats),
    plots(stats),
    incidents(agent),
    rules(stats),
    runs(agent),
  );
}

function figures(stats) {
  const figure = (name, value) => h("div", null, h("dt", null, name), h("dd", null, value));
  return h(
    "dl.card.figures",
    null,
    figure("Runs", number(stats.runs)),
    figure("Successful", number(stats.successful_runs)),
    figure("Total cost", money(stats.total_cost_usd)),
    figure("Cost per successful run", money(stats.cost_per_successful_run_usd)),
  );
}

function rules({ agent, checks }) {
  const add = { href: link("new-rule", { agent }), "aria-keyshortcuts": "n" };
  return section(
    "Rules",
    h("a.button", add, "New rule"),
    h("div.card", null, checks.length ? checks.map(rule) : note("No rule checks this agent yet.")),
  );
}

function rule({ check_id, type, passed, failed, pass_rate }) {
  const verdict = live.checks.get(check_id);
  return h(
    "a.rule",
    { key: check_id, href: link("checks", { check: check_id }) },
    h("span", null, verdict && verdictBadge(verdict)),
    h("span.gist", null, h("b", null, check_id), " ", h("small", null, verdict?.description)),
    h("code", null, type),
    h(
      "span.shares",
      { title: `${number(passed)} passed, ${number(failed)} failed` },
      passed > 0 && h("span", { "data-tone": "passed", "--share": passed }),
      failed > 0 && h("span", { "data-tone": "failed", "--share": failed }),
    ),
    h("span", null, percent(pass_rate)),
  );
}
