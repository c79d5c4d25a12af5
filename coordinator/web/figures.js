/* The figures of latency and exposure, which several pages show. Each count leads to what it counts. */
import {stepChart} from "./charts.js";
import {colourKernels} from "./colours.js";
import {h} from "./dom.js";
import {STARTS} from "./filters.js";
import * as show from "./format.js";
import * as to from "./links.js";
import {badge, bars, card, empty, joined, legend, note, table, tile, when} from "./parts.js";
import {REMEDIES} from "./words.js";

const DAY_MS = 86400000;
const STAGES = {backport: "Waiting for a backport", building: "Building", waiting: "Waiting to start", rolling: "Rolling"};

/* The parts of an address that say which sandboxes count, and with the second, over what time. */
export const scopeOf = ({channel, selector, tenant}) => ({channel, selector, tenant});
export const studyOf = query => ({...scopeOf(query), days: query.days, from: query.from, to: query.to, clock: query.clock});

/* The same for the API. With both a period and a start, the later start holds. The day in `to` is included. */
export function question(query) {
  const {days, from, to: end, clock} = query;
  const start = new Date(Math.min(end ? Date.parse(end) + DAY_MS : Infinity, Date.now()) - days * DAY_MS);

  return {...scopeOf(query), from: [from, days > 0 && start > 0 && start.toISOString()].filter(Boolean).sort().pop(),
          to: end, clock};
}

export const cveList = (words, query, filters) =>
  to.link(words, "cves", {...studyOf(query), priority: query.priority, ...filters});

/* The list of sandboxes is of today, and knows no priority. So a count of another day or of one priority has no link. */
export const exposedList = (words, query, subject) =>
  query.to || query.priority ? words : to.link(words, "sandboxes", {...scopeOf(query), exposed_to: subject});

/* A young fleet has closed only fixes that are older than itself, and then its own part is all that can be told. */
function latencyTile({summary, clock}, query) {
  const isYoung = summary.latency.sample === 0 && summary.since_published.sample > 0;
  const spread = isYoung ? summary.since_published : summary.latency;
  const sample = cveList(show.counted(spread.sample, "fix", "fixes"), query, isYoung ? {state: "closed"}
                                                                                     : {state: "any", only: "sample"});

  return tile(
    `Median, ${isYoung ? "our kernel's publication" : STARTS[clock]} to last sandbox`,
    (!isYoung && summary.at_least > 0 ? "≥ " : "") + show.duration(spread.median_seconds),
    spread.sample === 0 ? "No fix has been rolled out in this period." :
      [`95th percentile ${show.duration(spread.p95_seconds)} · worst ${show.duration(spread.worst_seconds)} · `, sample,
       isYoung && ", older than the fleet or undated"]);
}

/* Where the feeds are incomplete a count is a lower bound, and none is no count at all. */
export function openCount(count, {open_is_complete: isComplete}) {
  return count === null ? "Not known" : (isComplete ? "" : "≥ ") + show.number(count);
}

function openTile({summary, by_priority: groups}, query) {
  const urgent = groups.filter(group => group.name !== "routine" && group.open > 0);
  const details = !summary.open_is_complete && !summary.feeds_are_stale ? ["The feeds are incomplete"] : [
    summary.feeds_are_stale && "A feed is stale",
    ...urgent.map(group => cveList(`${show.number(group.open)} ${group.name}`, query, {priority: group.name})),
    ...groups.filter(group => group.open === null).map(group => `${group.name}: not known`),
    summary.overdue > 0 && cveList(`${show.number(summary.overdue)} overdue`, query, {only: "overdue"}),
    summary.oldest_open && to.link(`oldest ${show.duration(summary.oldest_open_seconds)}`, `cves/${summary.oldest_open}`),
  ];
  const isBad = summary.overdue > 0 || urgent.some(group => group.name === "exploited");

  return tile("Open CVEs", cveList(openCount(summary.open, summary), query), joined(details, " · "),
              isBad ? "bad" : urgent.length > 0 || !summary.open_is_complete ? "warn" : "");
}

function exposureTile({summary, frozen}, query) {
  const {sandboxes, of, sandbox_hours: hours} = summary.exposure;
  const details = [
    hours !== null && `${openCount(hours, summary)} sandbox-hours in this period`,
    summary.exposed_again > 0 && cveList(`${show.counted(summary.exposed_again, "CVE")} exposed again after a full rollout`,
                                         query, {state: "any", only: "exposed_again"}),
    frozen > 0 && to.sandboxes(frozen, {...scopeOf(query), state: "frozen"}, `${show.number(frozen)} more frozen`),
  ];

  return tile("Sandboxes exposed",
              sandboxes === null ? "Not known"
                                 : exposedList(`${openCount(sandboxes, summary)} of ${show.number(of)}`, query, "any"),
              joined(details, " · "), sandboxes === null ? "warn" : "");
}

/* What a rollout can bring to zero comes first. */
export function remedyTiles({summary}, query) {
  const titles = {update: "An update fixes", branch: "Waits for a backport", none: "Waits for an upstream fix"};

  return h("div.tiles", Object.entries(titles).map(([remedy, title]) => {
    const {open, sandboxes} = summary.by_remedy[remedy];

    return tile(title, open === null ? "Not known" : cveList(show.counted(open, "known CVE"), query, {remedy}),
                sandboxes !== null && ["on ", exposedList(show.sandboxes(sandboxes), query, remedy)],
                open === null || (remedy === "update" && open > 0) ? "warn" : "");
  }));
}

export function headline(latency, query) {
  const {within_deadline: met, before_disclosure: early} = latency.summary;

  return h("div.tiles",
    openTile(latency, query),
    exposureTile(latency, query),
    latencyTile(latency, query),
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

export function kernelChart({history, releases}) {
  const title = "Sandboxes by kernel, over time";
  const digests = [...new Set(history.flatMap(step => Object.keys(step.sandboxes)))];
  const isAmbiguous = digest => digests.some(other => other !== digest && releases[other] === releases[digest]);
  const colours = colourKernels(Object.keys(releases), digests);

  return card(title, digests.length === 0 ? empty("no sandbox has run. `refit sandbox create` makes one") : stepChart(
    title, history.map(step => step.time),
    digests.map(digest => ({label: releases[digest] + (isAmbiguous(digest) ? ` (${show.digest(digest)})` : ""),
                            shade: colours[digest], values: history.map(step => step.sandboxes[digest] || 0)}))));
}

export function sinceStart(milestone, start) {
  if (!milestone.time)
    return "not yet";
  if (milestone.seconds === null)
    return "unknown";
  return milestone.ahead ? "ahead" : (start.at_latest ? "≥ " : "") + show.duration(milestone.seconds);
}

export const dated = ({time, at_latest: atLatest}, format) => time ? [atLatest && "≤ ", when(time, format)] : "unknown";

export const milestoneColumns = startOf =>
  ["50", "95", "100"].map(share => [`To ${share}%`, row => sinceStart(row.coverage[`p${share}`], startOf(row))]);

function cveTable(cves, query, columns, ifEmpty) {
  const marks = cve => [cve.older_than_fleet && cve.state !== "open" && badge("older than the fleet"),
                        cve.exposed_again && badge("exposed again")];

  return [
    table([
      ["CVE", cve => to.cve(cve.id, {...scopeOf(query), to: query.to, clock: query.clock})],
      ["Priority", cve => [badge(cve.priority), cve.overdue && badge("overdue")]],
      ...columns,
      ["Title, and why that priority", cve => [cve.title, " ", marks(cve), note(show.sentence(cve.priority_reason))], "prose"],
    ], cves, ifEmpty),
    legend(cves.flatMap(cve => [cve.priority, cve.overdue && "overdue"])),
  ];
}

export const openTable = ({cves, summary}, query, ifEmpty = "no sandbox runs with a known open CVE") => cveTable(cves, query, [
  ["Exposed", cve => exposedList(`${show.number(cve.total - cve.covered)} of ${show.number(cve.total)}`,
                                 {...query, priority: ""}, cve.id)],
  ["Remedy", cve => REMEDIES[cve.remedy]],
  ["Fixed in", cve => cve.branch.version],
  ["Age", cve => show.duration(cve.age_seconds)],
], summary.open_is_complete ? ifEmpty : "none is known, but the feeds are incomplete. `refit feed add` loads fresh records");

export const closedTable = ({cves}, query, ifEmpty) => cveTable(cves, query, [
  ["State", cve => badge(cve.state)],
  ["Clock started", cve => dated(cve[cve.clock], show.day)],
  ...milestoneColumns(cve => cve[cve.clock]),
], ifEmpty);

export const theRest = (list, query, filters) =>
  list.cve_count > list.cves.length && note(cveList(`All ${show.number(list.cve_count)}`, query, filters));

export function basis({from, to: end, fleet_began: began, feeds}) {
  const describe = feed => [`${feed.name} ${show.digest(feed.revision)}`, feed.as_of && [" of ", when(feed.as_of, show.day)]];

  return note(when(from || began || end), " to ", when(end), ". Feeds: ",
              feeds.length > 0 ? joined(feeds.map(describe)) : "none", ".");
}
