/* One CVE: the evidence, and its way from upstream to the whole fleet. */
import {gather, get} from "./api.js";
import {periodAround, stepChart} from "./charts.js";
import {badge, card, empty, facts, h, note, notices, table, tile} from "./dom.js";
import {basis, pickFilters, question, sinceStart, stageBars} from "./figures.js";
import * as show from "./format.js";

const DATES = {upstream: "First upstream fix", branch: "Fix on our branch", disclosure: "Disclosure", built: "Built",
               published: "Published"};

function stateTile(fix) {
  if (fix.state === "open")
    return tile("Open for", show.duration(fix.age_seconds), fix.deadline && `Deadline ${show.time(fix.deadline)}`, "warn");
  if (fix.state === "closed")
    return tile("Time to the last sandbox", sinceStart(fix.coverage.p100, fix[fix.clock]),
                fix.older_than_fleet && "The fix is older than the fleet, so the percentiles leave it out.", "good");
  if (fix.state === "vacated")
    return tile("State", "Never fixed", "It was open when the last sandbox left.");
  if (fix.state === "dismissed")
    return tile("State", "Dismissed", "A person decided that it does not apply.");
  if (fix.curve.length === 0)
    return tile("State", "No sandboxes", "None has run here, so nothing shows whether one would have it.");
  return tile("State", "Not exposed", "No sandbox has had it since it was known.", "good");
}

function timeline(fix) {
  const events = [
    ...Object.entries(DATES).map(([key, name]) => ({name, ...fix[key]})),
    ...["50", "95", "100"].map(share => ({name: `${share}% covered`, ...fix.coverage[`p${share}`], source: "history"})),
    ...fix.exposed_again ? [{name: "Exposed again", time: fix.exposed_again.from, source: "history"},
                            {name: "Covered again", time: fix.exposed_again.to, source: "history"}] : [],
  ];

  return table([
    ["Event", event => event.name],
    ["Time", event => event.time ? (event.at_latest ? "≤ " : "") + show.time(event.time)
                                 : event.source === "history" ? "not yet" : "unknown"],
    ["Version", event => event.version],
    ["Source", event => event.time && event.source],
  ], events);
}

/* Rounded down, so that only all of them make 100. */
function curve(points) {
  const values = points.map(({covered, total}) => total > 0 ? Math.floor(1000 * covered / total) / 10 : null);

  return points.length === 0 ? empty("No sandbox has run.") :
    stepChart("Coverage over time", points.map(point => point.time), [{label: "% of sandboxes covered", values}], 100);
}

function evidence(record) {
  const ranges = record.ranges.map(range => h("div", `${range.introduced || "unknown"} → ${range.fixed || "no fix"} `,
                                              range.commit && h("code.quiet", show.digest(range.commit))));

  return facts([
    ["Priority", [badge(record.priority), " ", record.priority_reason]],
    ["CVSS", record.cvss && [record.score, " ", h("code", record.cvss)]],
    ["Files", record.files.length > 0 && record.files.map(file => h("div", h("code", file)))],
    ["Introduced, fixed", ranges.length > 0 && ranges],
    ["Source", record.added_by_hand && "Entered by hand"],
    ...record.decisions.map(decision => [`Decided ${show.time(decision.time)}`,
                                         [badge(decision.verdict), ` ${decision.author}: ${decision.reason}`]]),
  ]);
}

export const cve = {
  title: id => id,
  filters: pickFilters("to", "clock", "channel", "selector"),

  /* The curve of one that is closed is shown from the fix's publication, where the fleet's part begins. */
  async load(query, id) {
    const ask = period => get(`coverage/${encodeURIComponent(id)}`, {...question(query), ...period});
    const {record, fix} = await gather({record: get(`cves/${encodeURIComponent(id)}`), fix: ask()});
    const [start, end] = [fix.published.time, fix.coverage.p100.time];
    const closer = fix.state === "closed" && start && start < end ? await ask(periodAround(start, end)) : fix;

    return {record, fix, points: closer.curve};
  },

  render: ({record, fix, points}) => [
    h("p", badge(fix.priority), " ", record.title),
    h("div.tiles",
      stateTile(fix),
      tile("Covered", show.percent(fix.percent),
           `${show.number(fix.covered)} of ${show.counted(fix.total, "sandbox", "sandboxes")}`),
      tile("Exposure", show.number(fix.exposure_sandbox_hours), "sandbox-hours")),
    h("div.row", card("Coverage", curve(points)), card("Timeline", timeline(fix))),
    h("div.row", card("Evidence", evidence(record)),
      fix.stage_seconds && card("Where the time went", stageBars(fix.stage_seconds))),
    card("Verdict on each kernel", table([
      ["Kernel", row => [row.kernel.version, " ", h("code.quiet", show.digest(row.kernel.digest))]],
      ["Verdict", row => badge(row.verdict)],
      ["Why", row => [row.reason, row.lapsed_decision && note("A decision lapsed when the evidence changed.")], "prose"],
    ], record.kernels, "No kernel was published.")),
    notices(fix.warnings.map(show.sentence)),
    basis(fix),
  ],
};
