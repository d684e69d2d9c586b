// What surrounds every page: navigation, the state of the connection, and the list of shortcuts.

import { commandError, dismissError } from "../commands.js";
import { h } from "../dom.js";
import { count, place } from "../format.js";
import { SHORTCUTS } from "../keys.js";
import { live } from "../live.js";
import { act } from "../redraw.js";
import { lastLink, link } from "../route.js";
import { switchTheme } from "../theme.js";
import { button, code } from "./parts.js";
import { preview } from "./preview.js";
import { isError } from "./problems.js";
import { headline } from "./summary.js";

export function frame(here, page) {
  const onAgents = ["agents", "run", "new-rule"].includes(here.page);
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
          tab("Checks", "checks", "c", !onAgents, here),
          tab("Agents", "agents", "a", onAgents, here),
        ),
        brokenFiles(),
        h("p.pulse", { role: "status", "data-tone": tone }, text),
        button("◐", switchTheme, tool("Switch theme", "t")),
        button("?", () => document.getElementById("keys").showModal(), tool("Shortcuts", "?")),
      ),
      outage(),
      failedCommand(),
    ),
    h("main", { key: here.page, "data-link": live.link }, page),
    shortcuts(),
    preview(),
  ];
}

function tab(label, page, key, current, here) {
  return h(
    "a",
    {
      href: current && page === here.page ? location.hash || "#" : lastLink(page),
      "aria-keyshortcuts": key,
      "aria-current": current && "page",
    },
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

/** A file that does not load is a check that nobody runs, so it shows on every page. */
function brokenFiles() {
  const errors = live.connected ? live.summary.problems.filter(isError) : [];
  if (!errors.length) return null;
  const [{ path, line, message }] = errors;
  const where = place({ path: path?.split("/").at(-1), line });
  const more = errors.length > 1 && ` and ${count(errors.length - 1, "more problem")}`;
  const props = { href: link("problems"), title: message };
  return h("a.broken.gist", props, where && [code(where), " "], more || message);
}

function failedCommand() {
  const message = commandError();
  const dismiss = button("Dismiss", act(dismissError));
  return message && h("p.banner", { role: "alert" }, message, " ", dismiss);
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
    { id: "keys", "aria-label": "Shortcuts" },
    h("h2", null, "Shortcuts"),
    h("dl", null, entries),
    button("Close", (event) => event.target.closest("dialog").close()),
  );
}
