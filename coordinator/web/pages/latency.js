/* Every figure for a period, and the CVEs behind them. */
import {gather, get} from "../api.js";
import {h} from "../dom.js";
import {basis, closedTable, cveList, dated, headline, milestoneColumns, openCount, openTable, question, remedyTiles, stageBars,
        theRest} from "../figures.js";
import {pickFilters} from "../filters.js";
import * as show from "../format.js";
import * as to from "../links.js";
import {badge, card, facts, notices, table} from "../parts.js";

const CVES_SHOWN = 15;

function groupTable({summary, by_priority: priorities, by_channel: channels, by_label: labels}, query) {
  const narrowed = (groups, key, prefix = "") =>
    groups.map(group => ({...group, name: prefix + group.name, query: {...query, [key]: group.name}}));

  return table([
    ["For", group => to.link(group.name, "latency", group.query), "name"],
    ["Sample", group => cveList(show.number(group.latency.sample), group.query, {state: "any", only: "sample"})],
    ["Median", group => show.duration(group.latency.median_seconds)],
    ["95th", group => show.duration(group.latency.p95_seconds)],
    ["Worst", group => show.duration(group.latency.worst_seconds)],
    ["Before disclosure", group => show.percent(group.before_disclosure.percent)],
    ["In deadline", group => show.percent(group.within_deadline.percent)],
    ["Open", group => cveList(openCount(group.open, group), group.query)],
    ["Oldest", group => group.oldest_open && to.link(show.duration(group.oldest_open_seconds), `cves/${group.oldest_open}`)],
    ["Sandbox-hours", group => show.number(group.exposure.sandbox_hours)],
  ], [{...summary, name: "all", query}, ...narrowed(priorities, "priority"), ...narrowed(channels, "channel", "channel "),
      ...narrowed(labels, "selector")]);
}

const releaseTable = releases => table([
  ["Release", to.kernel],
  ["Kernel", release => h("code", show.digest(release.digest))],
  ["Released upstream", release => dated(release.released, show.day)],
  ["Closes", release => show.number(release.closes)],
  ["Share", release => show.percent(release.percent)],
  ...milestoneColumns(release => release.released),
  ["Note", release => release.older_than_fleet && badge("older than the fleet")],
], [...releases].reverse(), "no kernel was published. `refit kernel publish` does that");

function sampleFacts({summary}, query) {
  const marked = key => cveList(show.number(summary[key]), query, {state: "any", only: key});
  const inState = key => cveList(show.number(summary[key]), query, {state: key});

  return facts([
    ["Closed in this period", inState("closed")],
    ["Left out, as older than the fleet", marked("older_than_fleet")],
    ["Left out, as undated", marked("undated")],
    ["Kept, with only a lower bound", marked("at_least")],
    ["Dismissed by people, counted apart", inState("dismissed")],
    ["Still open when the last sandbox left", inState("vacated")],
  ]);
}

export const latency = {
  title: "Latency",
  filters: pickFilters("days", "from", "to", "clock", "priority", "channel", "selector", "tenant"),
  refreshSeconds: 30,

  load(query) {
    const list = more => get("latency", {...question(query), priority: query.priority, limit: CVES_SHOWN, ...more});

    return gather({open: list({state: "open"}), closed: list({state: "closed", groups: "false"})});
  },

  render: ({open, closed}, query) => [
    headline(open, query),
    remedyTiles(open, query),
    card("By priority, channel and label", groupTable(open, query)),
    h("div.row",
      card("Where the time went, on average", stageBars(open.summary.mean_stage_seconds, "the sample is empty")),
      card("What the sample holds", sampleFacts(open, query))),
    card("Kernel releases", releaseTable(open.releases)),
    card("Still open", openTable(open, query), theRest(open, query)),
    card("Closed", closedTable(closed, query, "no CVE was closed in this period"), theRest(closed, query, {state: "closed"})),
    notices(open.warnings),
    basis(open),
  ],
};
