/* What the pages about latency share: the filters, and the ways to show the figures. */
import {get} from "./api.js";
import {stepChart} from "./charts.js";
import {badge, bars, card, empty, h, link, note, table, tile} from "./dom.js";
import * as show from "./format.js";

const DAY_MS = 86400000;
const STAGES = {backport: "Waiting for a backport", building: "Building", waiting: "Waiting to start", rolling: "Rolling"};
const STARTS = {upstream: "upstream fix", branch: "branch fix", disclosure: "disclosure"};

export const REMEDIES = {update: "an update fixes it", branch: "only a newer branch", none: "no fix yet"};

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

/* With both a period and a start, the later start holds. The day in `to` is included. */
export function question({days, from, to, clock, channel, selector}) {
  const start = new Date(Math.min(to ? Date.parse(to) + DAY_MS : Infinity, Date.now()) - days * DAY_MS);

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

/* Where the feeds are incomplete a count is a lower bound, and none is no count at all. */
export function openCount(count, {open_is_complete: isComplete}) {
  return count === null ? "Not known" : (isComplete ? "" : "≥ ") + show.number(count);
}

function openTile({summary, by_priority: groups}) {
  const urgent = groups.filter(group => group.name !== "routine" && group.open > 0);
  const unknown = groups.filter(group => group.open === null);
  const details = !summary.open_is_complete && !summary.feeds_are_stale ? ["The feeds are incomplete"] : [
    summary.feeds_are_stale && "A feed is stale",
    ...urgent.map(group => `${show.number(group.open)} ${group.name}`),
    ...unknown.map(group => `${group.name}: not known`),
    summary.overdue > 0 && `${show.number(summary.overdue)} overdue`,
    summary.open > 0 && `oldest ${show.duration(summary.oldest_open_seconds)}`,
  ];
  const isBad = summary.overdue > 0 || urgent.some(group => group.name === "exploited");

  return tile("Open CVEs", openCount(summary.open, summary), details.filter(Boolean).join(" · "),
              isBad ? "bad" : urgent.length > 0 || !summary.open_is_complete ? "warn" : "");
}

function exposureTile({summary, frozen}) {
  const {sandboxes, of, sandbox_hours: hours} = summary.exposure;

  return tile("Sandboxes exposed", sandboxes === null ? "Not known" : `${openCount(sandboxes, summary)} of ${show.number(of)}`,
              [hours !== null && `${openCount(hours, summary)} sandbox-hours in this period`,
               summary.exposed_again > 0 && `${show.counted(summary.exposed_again, "CVE")} exposed again after a full rollout`,
               frozen > 0 && `${show.number(frozen)} more frozen`].filter(Boolean).join(" · "),
              sandboxes === null ? "warn" : "");
}

/* What a rollout can bring to zero comes first. */
function remedyTiles({summary}) {
  const titles = {update: "An update fixes", branch: "Only a newer branch fixes", none: "No release fixes"};

  return h("div.tiles", Object.entries(titles).map(([remedy, title]) => {
    const {open, sandboxes} = summary.by_remedy[remedy];

    return tile(title, open === null ? "Not known" : show.counted(open, "known CVE"),
                sandboxes === null ? "" : `on ${show.counted(sandboxes, "sandbox", "sandboxes")}`,
                open === null || (remedy === "update" && open > 0) ? "warn" : "");
  }));
}

export function headline(latency) {
  const {within_deadline: met, before_disclosure: early} = latency.summary;

  return [remedyTiles(latency), h("div.tiles",
    latencyTile(latency),
    openTile(latency),
    exposureTile(latency),
    tile("Fixed within the deadline", show.percent(met.percent),
         [met.of > 0 ? `${show.number(met.count)} of ${show.number(met.of)}` : "No deadline has been met or missed",
          early.of > 0 && ` · ${show.percent(early.percent)} fixed before disclosure`]))];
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

export function openTable({cves, summary}, query) {
  return table([
    ["CVE", cve => cveLink(cve.id, query)],
    ["Priority", cve => [badge(cve.priority), cve.overdue && badge("overdue")]],
    ["Remedy", cve => REMEDIES[cve.remedy]],
    ["Age", cve => show.duration(cve.age_seconds)],
    ["Covered", cve => show.percent(cve.percent)],
    ["Fixed in", cve => cve.branch.version || "no fix yet"],
    ["Title", cve => cve.title, "prose"],
  ], cves, summary.open_is_complete ? "No sandbox runs with a known open CVE."
                                    : "What is open is not known. `refit feed add` gives Refit fresh records.");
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
              feeds.map(feed => `${feed.name} ${show.digest(feed.revision)}` +
                                (feed.as_of ? ` of ${feed.as_of.slice(0, 10)}` : "")).join(", ") || "none", ".");
}
