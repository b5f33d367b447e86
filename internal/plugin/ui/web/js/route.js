// The address says what is on show: #/?search=pay&color=Red&page=2, or #/shop/payments.

/** Returns {breaker} for a breaker's screen, or {filter} for the board. */
export function currentRoute() {
  const [, namespace, name] = location.hash.match(/^#\/([a-z0-9-]+)\/([a-z0-9][a-z0-9.-]*)$/) ?? [];
  if (name) return { breaker: { namespace, name } };
  const query = new URLSearchParams(location.hash.split("?")[1]);
  return { filter: { search: query.get("search") ?? "", color: query.get("color") ?? "", page: query.get("page") ?? "" } };
}

export const breakerLink = ({ namespace, name }) => `#/${namespace}/${name}`;

export function boardLink(filter) {
  const query = String(new URLSearchParams(Object.entries(filter).filter(([, value]) => value)));
  return query ? `#/?${query}` : "#/";
}
