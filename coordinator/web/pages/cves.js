/* The CVEs that the fleet has, or had. Every count of them leads here. */
import {get} from "../api.js";
import {basis, closedTable, openTable, question} from "../figures.js";
import {FILTERS, listKernels, pickFilters} from "../filters.js";
import * as show from "../format.js";
import {PAGE_SIZE, isFiltered, nextOffset, offsetOf, pager} from "../paging.js";
import {card, notices} from "../parts.js";

const hidden = name => ({...FILTERS[name], isHidden: true});

const filters = {
  state: {label: "State", choices: {"": "open", closed: "closed", dismissed: "dismissed by people",
                                    vacated: "open when the last sandbox left", any: "any"}},
  ...pickFilters("priority", "remedy"),
  only: {label: "Only", choices: {"": "any", overdue: "overdue", exposed_again: "exposed again",
                                  sample: "in the latency's sample", older_than_fleet: "older than the fleet",
                                  undated: "undated", at_least: "with a lower bound"}},
  ...pickFilters("tenant", "channel", "selector"),
  closed_on: {label: "Closed by kernel", choices: listKernels, isHidden: true},
  open_on: {label: "Open on kernel", choices: listKernels, isHidden: true},
  days: hidden("days"), from: hidden("from"), to: hidden("to"), clock: hidden("clock"),
};

export const cves = {
  title: "CVEs",
  filters,
  refreshSeconds: 15,

  load(query) {
    const {state = "open", priority, remedy, only, closed_on: closedOn, open_on: openOn} = query;

    return get("latency", {...question(query), state: state !== "any" && state, priority, remedy, only, closed_on: closedOn,
                           open_on: openOn, offset: offsetOf(query), limit: PAGE_SIZE, groups: "false"});
  },

  render(list, query) {
    const isOpen = (query.state || "open") === "open", ifEmpty = isFiltered(filters, query) ? "no CVE matches" : undefined;
    const count = show.counted(list.cve_count, isOpen ? "known open CVE" : "CVE");

    return [
      card(count, (isOpen ? openTable : closedTable)(list, query, ifEmpty),
           pager("cves", query, nextOffset(query, list.cve_count))),
      notices(list.warnings),
      basis(list),
    ];
  },
};
