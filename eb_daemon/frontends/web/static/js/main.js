// Starts the dashboard.

import { allAnswered, forgetUnwanted } from "./answers.js";
import { patch } from "./dom.js";
import { onKey, stepOnceAnswered } from "./keys.js";
import { follow, live } from "./live.js";
import { keepPositions, notePositionLeft, restorePosition } from "./position.js";
import { drawNow, drawWith } from "./redraw.js";
import { noteAddress, route } from "./route.js";
import { restoreTheme } from "./theme.js";
import { agentsPage } from "./views/agents.js";
import { checksPage } from "./views/checks.js";
import { frame } from "./views/frame.js";
import { problemsPage } from "./views/problems.js";
import { rulePage } from "./views/rule-form.js";
import { runPage } from "./views/run.js";
import { headline } from "./views/summary.js";

const PAGES = new Map([
  ["checks", checksPage],
  ["agents", agentsPage],
  ["run", runPage],
  ["new-rule", rulePage],
  ["problems", problemsPage],
]);

drawWith(() => {
  notePositionLeft();
  const here = route();
  const page = PAGES.get(here.page) ?? checksPage;
  patch(document.getElementById("app"), frame(here, page(here)));
  document.querySelector("dialog[data-modal]:not([open])")?.showModal();
  forgetUnwanted();
  restorePosition(live.connected && allAnswered());
  noteAddress();
  queueMicrotask(stepOnceAnswered); // After the draw, which puts the focus back where it was.
  const title = [live.connected && headline().text, live.project, "eb-daemon"];
  document.title = title.filter(Boolean).join(" · ");
});

restoreTheme();
keepPositions();
addEventListener("hashchange", drawNow);
addEventListener("keydown", onKey);
follow();
