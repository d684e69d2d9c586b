// The agents page: one agent's figures, plots, incidents, rules and runs.

import { ask } from "../answers.js";
import { h } from "../dom.js";
import { agentName, count, money, number, percent, sameAgent } from "../format.js";
import { live } from "../live.js";
import { amend, link } from "../route.js";
import { badge, verdictBadge } from "./badge.js";
import { allIncidents, incidents } from "./incidents.js";
import { answered, code, empty, note, section } from "./parts.js";
import { plots } from "./plots.js";
import { runs } from "./runs.js";

export function agentsPage(here) {
  return answered(ask("stats", {}, live.revision), ({ agents }) => {
    if (!agents.length) return welcome();
    const named = ({ agent }) => here.agent === undefined || sameAgent(here.agent, agent);
    const chosen = agents.find(named);
    // Written down, so that an agent that turns up later does not take this one's place.
    if (here.agent === undefined) amend({ agent: chosen.agent ?? "" });
    const tabs = agents.map((each) => tab(each, each === chosen));
    return [
      h("nav.agents", { "aria-label": "Agents" }, tabs),
      chosen ? about(chosen, here) : empty("No such agent", "It has no runs."),
    ];
  });
}

function welcome() {
  const rule = h("a", { href: link("new-rule") }, "write a rule");
  const how = ["Hand one in with ", code("eb-client submit run.json"), ", or ", rule];
  return empty("No agent runs yet", how, " that reads them from files.");
}

function tab({ agent, runs, errored }, current) {
  const key = agent ?? "";
  const isOpen = (incident) => sameAgent(incident.agent, agent) && incident.state === "open";
  const open = allIncidents().value?.incidents.filter(isOpen).length;
  return h(
    "a",
    { key, href: link("agents", { agent: key }), "aria-current": current && "true" },
    h("b", null, agentName(agent)),
    h("small", null, number(runs)),
    open > 0 && live.connected && badge("failed", count(open, "incident")),
    errored > 0 && live.connected && badge("error", `${number(errored)} errored`),
  );
}

function about(stats, here) {
  const { agent } = stats;
  return h(
    "article.agent",
    { key: agent ?? "", "aria-label": agentName(agent) },
    h("h2.unseen", null, agentName(agent)),
    figures(stats),
    plots(stats),
    incidents(agent, here),
    rules(stats),
    runs(stats, here),
  );
}

function figures(stats) {
  // Runs that record no cost add up to zero, and were not free.
  const cost = (usd) => money(stats.total_cost_usd ? usd : null);
  const figure = (name, value, remark, tone) =>
    h(
      "div",
      { "data-tone": tone },
      h("dt", null, name),
      h("dd", null, value),
      remark && h("dd.remark", null, remark),
    );
  const only = (filter, words) =>
    h("a", { href: link("agents", { agent: stats.agent ?? "", ...filter }) }, words);
  const status = ({ status, runs }, index) => [
    index > 0 && ", ",
    only({ status }, `${number(runs)} ${status}`),
  ];
  const { runs, running, passed, failed, errored, statuses } = stats;
  const unchecked = runs - passed - failed;
  return h(
    "dl.card.figures",
    null,
    figure(
      "Runs",
      number(runs),
      running > 0 && only({ status: "running" }, `${number(running)} running`),
    ),
    figure(
      "Pass rate of rules",
      percent(stats.pass_rate),
      failed > 0 && only({ badge: "failed" }, `${number(failed)} failed`),
    ),
    figure("Errored", number(errored), statuses.slice(0, 3).map(status), errored > 0 && "error"),
    figure(
      "Successful",
      number(stats.successful_runs),
      unchecked > 0 && only({ badge: "unchecked" }, `No rule judged ${count(unchecked, "run")}`),
    ),
    figure("Total cost", cost(stats.total_cost_usd)),
    figure("Cost per successful run", cost(stats.cost_per_successful_run_usd)),
  );
}

function rules({ agent, checks }) {
  const add = { href: link("new-rule", { agent }), "aria-keyshortcuts": "n" };
  return section(
    "Rules",
    h("a.button", add, "New rule"),
    h(
      "div.card.divided",
      null,
      checks.length ? checks.map(rule) : note("No rule checks this agent yet."),
    ),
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
