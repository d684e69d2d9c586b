// Asks the daemon where a check's cases are defined.

import { request } from "../daemon/connection";
import { MOST_LISTED, type Source } from "../daemon/protocol";

export async function sourcesOf(root: string, check: string, caseIds: string[]) {
  const [ids, sources] = [[...new Set(caseIds)], new Map<string, Source>()];
  for (let start = 0; start < ids.length; start += MOST_LISTED) {
    const cases = ids.slice(start, start + MOST_LISTED);
    const asked = { check, cases, details: true, look: false, limit: MOST_LISTED };
    for (const { id, source } of (await request(root, "cases", asked)).cases) {
      if (source) sources.set(id, source);
    }
  }
  return sources;
}

/** Failures first. Each page is asked for only once it is needed. */
export async function* casesIn(root: string, check: string, file: string): AsyncGenerator<string> {
  for (let offset = 0, total = 1; offset < total; offset += MOST_LISTED) {
    const asked = { check, file, offset, look: false, limit: MOST_LISTED };
    const page = await request(root, "cases", asked);
    total = page.total;
    yield* page.cases.map(({ id }) => id);
  }
}
