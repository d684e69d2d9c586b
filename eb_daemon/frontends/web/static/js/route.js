// Where the user is, filters included, kept in the address for reloading and the back button.
//
// Names travel as query values behind the `#`, where any text is safe: `#agents?agent=a%2Fb`.

import { redraw } from "./redraw.js";
import { recall, remember } from "./session.js";

/** The address that the page on screen was drawn for. */
let drawnFor = location.hash;

export function route(hash = location.hash) {
  const [page, ...query] = hash.slice(1).split("?");
  return { ...Object.fromEntries(new URLSearchParams(query.join("?"))), page: page || "checks" };
}

export function link(page, values = {}) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value != null));
  return query.size ? `#${page}?${query}` : `#${page}`;
}

/** This address with some values changed. `null` takes one out. */
export function linkWith(changes) {
  const { page, ...values } = route();
  return link(page, { ...values, ...changes });
}

/** Change the address in place, so that the back button does not retrace each keystroke. */
export function amend(changes) {
  const isDrawn = drawnFor === location.hash;
  history.replaceState(history.state, "", linkWith(changes));
  if (isDrawn) drawnFor = location.hash;
  redraw();
}

/** The address of the page on screen, which lags `location.hash` until the next draw. */
export function drawnAddress() {
  return drawnFor;
}

/** The address that the user has left since the last call, or `null`. Amending is not leaving. */
export function takeAddressLeft() {
  const left = drawnFor;
  drawnFor = location.hash;
  return left === drawnFor ? null : left;
}

export function go(page, values) {
  location.hash = link(page, values);
}

/**
 * A run has both its id and its place: ids may repeat, and lines move when a log is pruned.
 * One that has no id is told by its digest from whichever run takes its place.
 */
export function runLink({ agent, id, path, line, index, digest }) {
  return link("run", { agent, id, path, line, index, digest });
}

/** The values that only mean something for one check. */
export const NO_CASES = { case: null, status: null, search: null, change: null, p: null };

/** Another check, or one of its cases, with the list of checks and the baseline as they are. */
export function checkLink(check, values) {
  return linkWith({ ...NO_CASES, check, ...values });
}

/** The address that `page` had when it was last on screen. */
export function lastLink(page) {
  return recall(`address ${page}`) ?? link(page);
}

export function noteAddress() {
  const { page } = route();
  if (lastLink(page) !== location.hash) remember(`address ${page}`, location.hash || link(page));
}

/** A whole number of at least 1 from the address, whatever was typed there. */
export function positive(text, otherwise) {
  return /^[1-9]\d{0,7}$/.test(text ?? "") ? Number(text) : otherwise;
}
