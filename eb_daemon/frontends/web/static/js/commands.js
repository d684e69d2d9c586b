// Asking the daemon to run checks. The verdicts arrive as events; only a refusal is kept here.

import { post } from "./api.js";
import { redraw } from "./redraw.js";

export const commands = { refusal: null };

export async function run(choice) {
  commands.refusal = await post("run", choice).then(
    () => null,
    (error) => error.message,
  );
  redraw();
}
