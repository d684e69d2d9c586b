// The page's copy of the daemon's status, and whether it can be believed.

import { parse, request } from "./api.js";
import { drawNow, redraw } from "./redraw.js";

// The server speaks at least every five seconds. Longer silence means a frozen server or tunnel.
const SILENCE_MS = 12_000;
const RETRY_MS = 1000;

export const live = {
  /** `connecting`, `live`, `no-daemon`, `no-server` or `old-token`. */
  link: "connecting",
  get connected() {
    return this.link === "live";
  },
  /** Rises each time that the link becomes `live`. */
  connection: 0,
  /** Why there is no daemon, and how to start one. */
  advice: "",
  project: "",
  checks: new Map(),
  /** `counts`, `problems`, `settled` and `run_passed`; `null` until the daemon has answered. */
  summary: null,
  /** Rises with every message, heartbeats included: runs can arrive without any event. */
  revision: 0,
  /** Differs after each of the daemon's events, and not after a heartbeat. */
  get version() {
    return `${this.connection} ${this.summary?.seq}`;
  },
};

let listening = null;

/** Follow the server for as long as the page is on screen. */
export function follow() {
  // Browsers allow six connections to a server, so tabs in the background must not hold one each.
  const adapt = () => {
    listening?.abort();
    listening = null;
    live.link = "connecting";
    drawNow();
    if (!document.hidden) keepListening((listening = new AbortController()).signal);
  };
  document.addEventListener("visibilitychange", adapt);
  adapt();
}

async function keepListening(hidden) {
  while (!hidden.aborted) {
    const failure = await listen(hidden).catch((error) => error);
    if (hidden.aborted) return;
    live.link = failure?.status === 401 ? "old-token" : "no-server";
    redraw();
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

async function listen(hidden) {
  const silent = new AbortController();
  let watchdog;
  const heard = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => silent.abort(), SILENCE_MS);
  };
  heard();
  const response = await request("events", { signal: AbortSignal.any([hidden, silent.signal]) });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const { value, done } = await reader.read();
    if (done || hidden.aborted) return;
    heard();
    const lines = value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    for (const line of lines) apply(parse(line));
    redraw();
  }
}

function apply(message) {
  live.revision += 1;
  switch (message.kind) {
    case "hello":
      live.project = message.project;
      break;
    case "offline":
      live.link = "no-daemon";
      live.advice = message.advice;
      break;
    case "update":
      if (!live.connected) live.connection += 1;
      live.link = "live";
      if (message.whole) live.checks.clear();
      for (const id of message.removed) live.checks.delete(id);
      for (const verdict of message.verdicts) live.checks.set(verdict.check_id, verdict);
      live.summary = message.summary;
      break;
  }
}
