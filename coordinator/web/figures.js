/* What the pages about latency share: the question's filters, and the ways to show its answer. */
import {get} from "./api.js";
import {stepChart} from "./charts.js";
import {badge, bars, card, empty, h, link, note, table, tile} from "./dom.js";
import * as show from "./format.js";

const STAGES = {backport: "Waiting for a backport", building: "Building", waiting: "Waiting to start", rolling: "Rolling"};
const STARTS = {upstream: "upstream fix", branch: "branch fix", disclosure: "disclosure"};

export const FILTERS = {
  days: {label: "Period", choices: {"": "All time", 1: "24 hours", 7: "7 days", 30: "30 days", 90: "90 days"}},
  from: {label: "From", type: "date"},
  to: {label: "Until", type: "date"},
  clock: {label: "Clock starts at", choices: {"": "upstream fix", branch: STARTS.branch, disclosure: STARTS.disclosure}},
  priority: {label: "Priority", choices: ["exploited", "escalation", "routine"]},
  channel: {label: "Channel", choices: async () => (await get("channels")).channels.map(channel => channel.name)},
  selector: {label: "Labels", type: "text", hint: "team=search"},
};

export const pickFilters = (...names) => Object.fromEntries(names.map(name => [name, FILTERS[name]]));

/* With both a period and a start, the later start holds. */
export function question({days, from, to, clock, channel, selector}) {
  const start = new Date((to ? Date.parse(to) : Date.now()) - days * 86400000);

  return {from: [from, days > 0 && start > 0 && start.toISOString()].filter(Boolean).sort().pop(),
          to, clock, channel, selector};
}

export const cveLink = (id, query = {}) => link(id, `cves/${encodeURIComponent(id)}`, question({...query, days: "", from: ""}));

/* A young fleet has closed only fixes that are older than itself, and then its own part is all that can be told. */
function latencyTile({summary, clock}) {
  const isYoung = summary.latency.sample === 0 && summary.since_published.sample > 0;
  const spread = isYoung ? summary.since_published : summary.latency;

  return tile(
    `Median, ${isYoung ? "publication" : STARTS[clock]} to last sandbox`,
    (!isYoung && summary.at_least > 0 ? "≥ " : "") + show.duration(spread.median_seconds),
    spread.sample === 0 ? "No fix has been rolled out in this period." :
      `95th percentile ${show.duration(spread.p95_seconds)} · worst ${show.duration(spread.worst_seconds)} · ` +
      show.counted(spread.sample, "fix", "fixes") + (isYoung ? ", older than the fleet or undated" : ""));
}

export function headline(latency) {
  const {exposure, open, overdue, within_deadline: met, before_disclosure: early} = latency.summary;
  const urgent = latency.by_priority.filter(group => group.name !== "routine" && group.open > 0);

  return h("div.tiles",
    latencyTile(latency),
    tile("Open CVEs", show.number(open),
         [...urgent.map(group => `${show.number(group.open)} ${group.name}`), overdue > 0 && `${show.number(overdue)} overdue`,
          open > 0 && `oldest ${show.duration(latency.summary.oldest_open_seconds)}`].filter(Boolean).join(" · "),
         overdue > 0 || urgent.some(group => group.name === "exploited") ? "bad" : urgent.length > 0 ? "warn" : ""),
    tile("Sandboxes exposed", `${show.number(exposure.sandboxes)} of ${show.number(exposure.of)}`,
         `${show.number(exposure.sandbox_hours)} sandbox-hours in this period` +
         (latency.frozen > 0 ? ` · ${show.number(latency.frozen)} more frozen` : "")),
    tile("Fixed within the deadline", show.percent(met.percent),
         [met.of > 0 ? `${show.number(met.count)} of ${show.number(met.of)}` : "No deadline has been met or missed",
          early.of > 0 && ` · ${show.percent(early.percent)} fixed before disclosure`]));
}

export function stageBars(seconds, ifEmpty) {
  if (!seconds)
    return empty(ifEmpty);
  return bars(Object.entries(STAGES).map(([key, label]) => [label, seconds[key], show.duration(seconds[key])]),
              Object.values(seconds).reduce((sum, each) => sum + each));
}

export function kernelChart({history, releases}, title = "Sandboxes by kernel") {
  const digests = [...new Set(history.flatMap(step => Object.keys(step.sandboxes)))];
  const isAmbiguous = digest => digests.some(other => other !== digest && releases[other] === releases[digest]);

  return card(title, digests.length === 0 ? empty("No sandbox has run. `refit sandbox create` makes one.") : stepChart(
    title, history.map(step => step.time),
    digests.map(digest => ({label: releases[digest] + (isAmbiguous(digest) ? ` (${show.digest(digest)})` : ""),
                            values: history.map(step => step.sandboxes[digest] || 0)}))));
}

export function openTable(cves, query) {
  return table([
    ["CVE", cve => cveLink(cve.id, query)],
    ["Priority", cve => [badge(cve.priority), cve.overdue && badge("overdue")]],
    ["Age", cve => show.duration(cve.age_seconds)],
    ["Covered", cve => show.percent(cve.percent)],
    ["Fixed in", cve => cve.branch.version || "no fix yet"],
    ["Title", cve => cve.title, "prose"],
  ], cves, "No sandbox runs with a known open CVE.");
}

export function sinceStart(milestone, start) {
  if (!milestone.time)
    return "not yet";
  if (milestone.seconds === null)
    return "unknown";
  return milestone.ahead ? "ahead" : (start.at_latest ? "≥ " : "") + show.duration(milestone.seconds);
}

export function basis({from, to, fleet_began: began, feeds}) {
  return note(`${show.time(from || began || to)} to ${show.time(to)}. All times are UTC. Feeds: `,
              feeds.map(feed => `${feed.name} ${show.digest(feed.revision)}`).join(", ") || "none", ".");
}
