/* Long lists, a page at a time.
 *
 * The address holds the cursors of all pages up to this one, with dots between. So a page can be shared, and leads
 * back as well as on. */
import {get} from "./api.js";
import {h} from "./dom.js";
import * as show from "./format.js";
import {link} from "./links.js";
import {card} from "./parts.js";

export const PAGE_SIZE = 50;

const cursors = query => query.page ? query.page.split(".") : [];

export const cursorOf = query => cursors(query).pop();
export const offsetOf = query => Number(cursorOf(query)) || 0;

/* For a list that is paged by offset. */
export const nextOffset = (query, total) => offsetOf(query) + PAGE_SIZE < total && offsetOf(query) + PAGE_SIZE;

export function pager(path, query, next) {
  const trail = cursors(query), to = (words, pages) => link(words, path, {...query, page: pages.join(".")});

  return (trail.length > 0 || next) && h("p.pager.quiet",
    h("span", `Page ${trail.length + 1}`),
    trail.length > 1 && to("First page", []),
    trail.length > 0 && to("Previous page", trail.slice(0, -1)),
    next && to("Next page", [...trail, next]));
}

/* The values of a page's own filters. */
export const chosen = (filters, query) => Object.fromEntries(Object.keys(filters).map(name => [name, query[name]]));
export const isFiltered = (filters, query) => Object.values(chosen(filters, query)).some(Boolean);

function describeLength(list, rows, query, nouns) {
  if (Number.isInteger(list.total))
    return show.counted(list.total, ...nouns);
  return show.counted(rows.length, ...nouns) + (list.next || query.page ? " on this page" : "");
}

/* A page that is one of the API's lists, whose filters are that route's parameters. `key` holds the rows of its reply. */
export function listPage({title, path, section, route = path, key = route, fixed, nouns, filters = {}, tabulate, ifEmpty}) {
  return {
    title, section, filters,
    load: query => get(route, {...fixed, ...chosen(filters, query), cursor: cursorOf(query), limit: PAGE_SIZE}),
    render: (list, query) => [card(
      describeLength(list, list[key], query, nouns),
      tabulate(list[key], isFiltered(filters, query) ? `no ${nouns[0]} matches` : ifEmpty),
      pager(path, query, list.next))],
  };
}
