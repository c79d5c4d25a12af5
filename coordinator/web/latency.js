/* Every figure for a period, and the CVEs behind them. */
import {gather, get} from "./api.js";
import {badge, card, facts, h, note, notices, table} from "./dom.js";
import {FILTERS, basis, cveLink, headline, openCount, openTable, question, sinceStart, stageBars} from "./figures.js";
import * as show from "./format.js";

const CVES_SHOWN = 50;

const date = ({time, at_latest: atLatest}) => time ? (atLatest ? "≤ " : "") + time.slice(0, 10) : "unknown";

const milestoneColumns = startOf =>
  ["50", "95", "100"].map(share => [`To ${share}%`, row => sinceStart(row.coverage[`p${share}`], startOf(row))]);

function groupTable({summary, by_priority: priorities, by_channel: channels, by_label: labels}) {
  return table([
    ["For", group => group.name],
    ["Sample", group => show.number(group.latency.sample)],
    ["Median", group => show.duration(group.latency.median_seconds)],
    ["95th", group => show.duration(group.latency.p95_seconds)],
    ["Worst", group => show.duration(group.latency.worst_seconds)],
    ["Before disclosure", group => show.percent(group.before_disclosure.percent)],
    ["In deadline", group => show.percent(group.within_deadline.percent)],
    ["Open", group => openCount(group.open, group)],
    ["Oldest", group => show.duration(group.oldest_open_seconds)],
    ["Sandbox-hours", group => show.number(group.exposure.sandbox_hours)],
  ], [{...summary, name: "all"}, ...priorities, ...channels.map(group => ({...group, name: `channel ${group.name}`})),
      ...labels]);
}

function releaseTable(releases) {
  return table([
    ["Release", release => release.release],
    ["Kernel", release => h("code", show.digest(release.digest))],
    ["Released", release => date(release.released)],
    ["Closes", release => show.number(release.closes)],
    ["Share", release => show.percent(release.percent)],
    ...milestoneColumns(release => release.released),
    ["Note", release => release.older_than_fleet && badge("older than the fleet")],
  ], [...releases].reverse(), "No kernel was published. `refit kernel publish` does that.");
}

function closedTable(cves, query) {
  return table([
    ["CVE", cve => cveLink(cve.id, query)],
    ["Priority", cve => badge(cve.priority)],
    ["Clock started", cve => date(cve[cve.clock])],
    ...milestoneColumns(cve => cve[cve.clock]),
    ["Title", cve => [cve.title, " ", cve.older_than_fleet && badge("older than the fleet"),
                      cve.exposed_again && badge("exposed again")], "prose"],
  ], cves, "No CVE was closed in this period.");
}

const rest = list => list.cve_count > CVES_SHOWN &&
  note(`${CVES_SHOWN} of ${show.number(list.cve_count)} are shown. `, h("code", "refit latency --csv"), " exports them all.");

export const latency = {
  title: "Latency",
  filters: FILTERS,
  refreshSeconds: 30,

  load(query) {
    const list = state => get("latency", {...question(query), priority: query.priority, state, limit: CVES_SHOWN});

    return gather({open: list("open"), closed: list("closed")});
  },

  render: ({open, closed}, query) => [
    headline(open),
    card("By priority, channel and label", groupTable(open)),
    h("div.row",
      card("Where the time went, on average", stageBars(open.summary.mean_stage_seconds, "The sample is empty.")),
      card("What the sample holds", facts([
        ["Closed in this period", show.number(open.summary.closed)],
        ["Left out, as older than the fleet", show.number(open.summary.older_than_fleet)],
        ["Left out, as undated", show.number(open.summary.undated)],
        ["Kept, with only a lower bound", show.number(open.summary.at_least)],
        ["Dismissed by people, counted apart", show.number(open.summary.dismissed)],
        ["Still open when the last sandbox left", show.number(open.summary.vacated)],
      ]))),
    card("Kernel releases", releaseTable(open.releases)),
    card("Still open", openTable(open, query), rest(open)),
    card("Closed", closedTable(closed.cves, query), rest(closed)),
    notices(open.warnings.map(show.sentence)),
    basis(open),
  ],
};
