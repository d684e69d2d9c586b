// Where the user is, kept in the address so that reloading and the back button work.
//
// Names travel as query values behind the `#`, where any text is safe: `#agents?agent=a%2Fb`.

export function route() {
  const [page, query] = location.hash.slice(1).split("?", 2);
  return { ...Object.fromEntries(new URLSearchParams(query)), page: page || "checks" };
}

export function link(page, values = {}) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value != null));
  return query.size ? `#${page}?${query}` : `#${page}`;
}

export function go(page, values) {
  location.hash = link(page, values);
}
