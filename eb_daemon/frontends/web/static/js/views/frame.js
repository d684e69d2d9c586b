// What surrounds every page: navigation, the state of the connection, and the list of shortcuts.

import { commands } from "../commands.js";
import { h } from "../dom.js";
import { SHORTCUTS } from "../keys.js";
import { live } from "../live.js";
import { act } from "../redraw.js";
import { link } from "../route.js";
import { switchTheme } from "../theme.js";
import { button, code } from "./parts.js";
import { headline } from "./summary.js";

export function frame(here, page) {
  const onAgents = here.page === "agents" || here.page === "new-rule";
  const { tone, text } = headline();
  return [
    h(
      "header.masthead",
      null,
      h(
        "div.top",
        null,
        h(
          "h1",
          null,
          h("img", { src: "/static/icon.svg", alt: "" }),
          h("span", null, live.project),
        ),
        h(
          "nav",
          { "aria-label": "Pages" },
          tab("Checks", "checks", "c", !onAgents),
          tab("Agents", "agents", "a", onAgents),
        ),
        h("p.pulse", { role: "status", "data-tone": tone }, text),
        button("◐", switchTheme, tool("Switch theme", "t")),
        button("?", () => document.querySelector("dialog").showModal(), tool("Shortcuts", "?")),
      ),
      outage(),
      refusal(),
    ),
    h("main", { key: here.page, "data-link": live.link }, page),
    shortcuts(),
  ];
}

function tab(label, page, key, current) {
  return h(
    "a",
    { href: link(page), "aria-keyshortcuts": key, "aria-current": current && "page" },
    label,
  );
}

function tool(label, key) {
  return { class: "tool", title: label, "aria-label": label, "aria-keyshortcuts": key };
}

function outage() {
  const advice = {
    "no-daemon": live.advice,
    "no-server": ["The dashboard's server does not answer. Start it with ", code("eb-client web")],
    "old-token": "The dashboard's server was restarted. Open the new address that it printed.",
  }[live.link];
  const caution = live.summary && h("strong", null, "Nothing below is current. ");
  return advice && h("p.banner", { role: "alert" }, caution, advice);
}

function refusal() {
  const dismiss = button(
    "Dismiss",
    act(() => (commands.refusal = null)),
  );
  return commands.refusal && h("p.banner", { role: "alert" }, commands.refusal, " ", dismiss);
}

function shortcuts() {
  const entries = SHORTCUTS.map(([keys, effect]) => [
    h(
      "dt",
      null,
      keys.split(" ").map((key) => h("kbd", null, key)),
    ),
    h("dd", null, effect),
  ]);
  return h(
    "dialog",
    { "aria-label": "Shortcuts" },
    h("h2", null, "Shortcuts"),
    h("dl", null, entries),
    button("Close", (event) => event.target.closest("dialog").close()),
  );
}
