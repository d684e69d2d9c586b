// Asking the daemon to run, cancel or take a baseline. What follows arrives as events.

import { post } from "./api.js";
import { live } from "./live.js";
import { drawNow } from "./redraw.js";

export const commands = {
  /** The daemon's plan for a run that may cost money, until the user has decided. */
  plan: null,
};

let failure = null;

/** Why the last command failed. It says nothing of a daemon that has connected since. */
export function commandError() {
  return live.connected && failure?.connection === live.connection ? failure.message : null;
}

export function dismissError() {
  failure = null;
}

export function isPaid({ metered }) {
  return metered;
}

/** A run that may cost money waits for `confirm`. */
export function run(choice) {
  return attempt(async () => {
    const plan = await post("daemon/plan", choice);
    if (plan.checks.some(isPaid)) commands.plan = { ...plan, choice };
    // The limit keeps out a judge that has failed or gone stale since the plan was made.
    else await post("run", { ...choice, max_cost_usd: 0 });
  });
}

/** Run these of a plan's checks. Its choice still applies: one may no longer be stale or failing. */
export function confirm({ choice }, checks) {
  return attempt(() => post("run", { ...choice, checks }));
}

export function cancel(choice) {
  return attempt(() => post("daemon/cancel", choice));
}

/** Named by the local time, so that it replaces none that is there. */
export function takeBaseline() {
  const local = new Date(Date.now() - new Date().getTimezoneOffset() * 60_000);
  return attempt(() => post("daemon/baseline", { name: local.toISOString().slice(0, 19) }));
}

async function attempt(command) {
  const { connection } = live;
  try {
    await command();
    failure = null;
  } catch ({ message }) {
    failure = { message, connection };
  }
  drawNow();
}
