// The daemon's answers to what the views on screen are asking, fetched again when they age.

import { post } from "./api.js";
import { live } from "./live.js";
import { redraw } from "./redraw.js";

const PAUSE_MS = 250;

const answers = new Map();

/**
 * What the daemon last answered to `op`, as `{ value, error }`; both are unset at first.
 * It is asked again whenever `version` differs from the one that the answer was fetched for.
 */
export function ask(op, args, version) {
  const key = JSON.stringify([op, args]);
  if (!answers.has(key)) answers.set(key, { version: Symbol("never") });
  const answer = answers.get(key);
  answer.wanted = true;
  if (live.connected && answer.version !== version && !answer.resting) {
    refresh(answer, op, args, version);
  }
  return answer;
}

/** Call after each draw, so that a view opened later cannot start from an old answer. */
export function forgetUnwanted() {
  for (const [key, answer] of answers) {
    if (!answer.wanted) answers.delete(key);
    answer.wanted = false;
  }
}

async function refresh(answer, op, args, version) {
  answer.resting = true;
  const began = performance.now();
  try {
    answer.value = await post(`daemon/${op}`, args);
    answer.error = undefined;
  } catch (error) {
    // A lost connection has its own banner, and what was last known stays under it.
    if (live.connected) Object.assign(answer, { value: undefined, error: error.message });
  }
  answer.version = version;
  redraw();
  // Resting as long as the answer took keeps a stream of events from monopolising the daemon.
  setTimeout(
    () => {
      answer.resting = false;
      redraw();
    },
    Math.max(PAUSE_MS, performance.now() - began),
  );
}
