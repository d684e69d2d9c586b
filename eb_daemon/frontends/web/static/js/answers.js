// The daemon's answers to what the views on screen are asking, fetched again when they age.

import { post } from "./api.js";
import { live } from "./live.js";
import { redraw } from "./redraw.js";

const PAUSE_MS = 250;
const PATIENCE_MS = 1000;

const answers = new Map();

/**
 * What the daemon last answered to `op`, as `{ value, error, outdated }`.
 * It is asked again whenever `version` differs from the one that the answer was fetched for.
 * `outdated` is set from a loss of connection, or from when the new answer is late, until it comes.
 */
export function ask(op, args, version) {
  return askServer(`daemon/${op}`, args, version);
}

/** As `ask`, for any of the server's paths. */
export function askServer(path, args, version) {
  const key = JSON.stringify([path, args]);
  if (!answers.has(key)) answers.set(key, { outdated: true });
  const answer = answers.get(key);
  answer.wanted = true;
  if (!live.connected) {
    answer.outdated = true;
  } else if ((answer.outdated || answer.version !== version) && !answer.resting) {
    refresh(answer, path, args, version);
  }
  return answer;
}

/** For `aria-busy`: whether the first answer is still to come. */
export function isAwaited(answer) {
  return !("error" in answer) && "true";
}

/** Call after each draw, so that a view opened later cannot start from an old answer. */
export function forgetUnwanted() {
  for (const [key, answer] of answers) {
    if (!answer.wanted) answers.delete(key);
    answer.wanted = false;
  }
}

/** Whether everything on screen has had its first answer. */
export function allAnswered() {
  return [...answers.values()].every((answer) => !isAwaited(answer));
}

async function refresh(answer, path, args, version) {
  answer.resting = true;
  const began = performance.now();
  const late = setTimeout(() => {
    answer.outdated = true;
    redraw();
  }, PATIENCE_MS);
  try {
    const value = await post(path, args);
    Object.assign(answer, { value, error: undefined, version, outdated: false });
  } catch (error) {
    // A lost connection has its own banner, and what was last known stays under it.
    if (error.status === 0 || error.status === 503) answer.outdated = true;
    else
      Object.assign(answer, { value: undefined, error: error.message, version, outdated: false });
  }
  clearTimeout(late);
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
