/* One CVE: who has it, what to do about it, the evidence, and its way from upstream to the whole fleet. */
import {encode, gather, get} from "../api.js";
import {periodAround, stepChart} from "../charts.js";
import {h} from "../dom.js";
import {basis, dated, exposedList, question, scopeOf, sinceStart, stageBars} from "../figures.js";
import {pickFilters} from "../filters.js";
import * as show from "../format.js";
import * as to from "../links.js";
import {badge, card, empty, facts, joined, legend, note, notices, prose, table, tile, when} from "../parts.js";
import {stepList} from "../steps.js";
import {PRIORITIES} from "../words.js";
import {loadSome, someSandboxes} from "./sandboxes.js";

const DATES = {upstream: "First upstream fix", branch: "Fix on our branch", disclosure: "Disclosure", built: "Our kernel built",
               published: "Our kernel published"};

function stateTile(fix) {
  if (fix.state === "open")
    return tile("Open for", show.duration(fix.age_seconds),
                fix.deadline && [fix.overdue && badge("overdue"), " Deadline ", when(fix.deadline)],
                fix.overdue ? "bad" : "warn");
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

function exposedTile({id, covered, total}, query) {
  const words = covered === 0 && total > 1 ? `All ${show.sandboxes(total)}`
                                           : `${show.number(total - covered)} of ${show.sandboxes(total)}`;

  return tile("Exposed", exposedList(words, query, id), null, covered < total ? "bad" : "");
}

/* Of the fleet's steps, those that close this CVE for a sandbox that is listed. */
function stepsToUpdate({record, next, exposed}) {
  const isOpenOn = kernel => !kernel || record.kernels.some(row => row.kernel.digest === kernel.digest && row.remedy);

  return next.steps.filter(step => ["roll-out", "rolling", "build"].includes(step.kind) &&
                                   (step.kind === "build") === isOpenOn(step.kernel) &&
                                   exposed.sandboxes.some(sandbox => sandbox.channel === step.subject));
}

function stepsToTake(data) {
  const {record: {id}, fix} = data, open = data.inUse.filter(row => row.remedy);
  const release = (open.find(row => row.remedy === fix.remedy) || {}).remedy_release;
  const doubted = open.find(row => row.verdict === "review");

  return [
    ...fix.remedy === "update" ? stepsToUpdate(data) : [],
    fix.remedy === "branch" && {summary: "Move to a newer branch, or carry the patch.", command: "refit kernel advise",
                                evidence: ["This branch has no fix. ", release && `Linux ${release} is free of the bug.`]},
    fix.remedy === "none" && {summary: "Leave the code out of the kernel, or wait for a fix.",
                              evidence: "No maintained release fixes it.", command: "refit triage --remedy none --by-option"},
    doubted && {summary: "Read the evidence, and decide whether it applies.", evidence: prose(show.sentence(doubted.reason)),
                command: `refit cve decide ${id} --kernel ${show.digest(doubted.kernel.digest)} ` +
                         "--verdict VERDICT --reason REASON"},
    {summary: "Until then, you can cut the exposed sandboxes off the network.", command: `refit cve contain ${id}`},
  ].filter(Boolean);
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
    ["Time", event => !event.time && event.source === "history" ? "not yet" : dated(event)],
    ["Version", event => event.version],
    ["Source", event => event.time && event.source],
  ], events);
}

/* Rounded down, so that only all of them make 100. */
function curve(points) {
  const values = points.map(({covered, total}) => total > 0 ? Math.floor(1000 * covered / total) / 10 : null);

  return points.length === 0 ? empty("no sandbox has run") : stepChart(
    "Coverage over time", points.map(point => point.time), [{label: "% of sandboxes covered", shade: "series-0", values}], 100);
}

function evidence(record) {
  const describeRange = range => h("div", `${range.introduced || "unknown"} → ${range.fixed || "no fix"} `,
                                   range.commit && h("code.quiet", show.digest(range.commit)));

  return facts([
    ["CVSS", record.cvss && [record.score, " ", h("code", record.cvss)]],
    ["Reached by", record.reach !== "unknown" && record.reach],
    ["Files", record.files.map(file => h("div", to.link(h("code", file), "search", {text: file})))],
    ["Introduced, fixed", record.ranges.map(describeRange)],
    ["Source", record.added_by_hand && "Entered by hand"],
    ...record.decisions.map(({verdict, priority, author, reason, time}) =>
      ["Decision", [badge(verdict), badge(priority), ` ${author}: ${reason}`, note(when(time))]]),
  ]);
}

/* A year has many kernels, so those that nothing runs or follows are shown only when they are few. */
function verdictCard({record, verdicts, inUse}, query) {
  const rows = query.kernels || verdicts.length <= 8 || inUse.length === 0 ? verdicts : inUse;

  return card("Verdict on each kernel", table([
    ["Kernel", row => [to.kernel(row.kernel), " ", h("code.quiet", show.digest(row.kernel.digest))]],
    ["Verdict", row => badge(row.verdict)],
    ["Channels", row => joined(row.published.current_on.map(to.channel))],
    ["Sandboxes", row => to.sandboxes(row.published.sandboxes, {may_run: show.digest(row.kernel.digest)})],
    ["Evidence", row => [prose(row.reason), row.lapsed_decision && note("A decision lapsed when the evidence changed.")],
     "prose"],
  ], rows, "no kernel was published"),
  rows.length < verdicts.length &&
    note(to.link(`All ${verdicts.length} kernels`, `cves/${record.id}`, {...query, kernels: "all"})),
  legend(rows.map(row => row.verdict)));
}

function joinKernels(record, {kernels}) {
  const find = digest => kernels.find(kernel => kernel.digest === digest) || {sandboxes: 0, current_on: []};
  const verdicts = record.kernels.map(row => ({...row, published: find(row.kernel.digest)})).reverse();

  return {verdicts, inUse: verdicts.filter(({published}) => published.sandboxes > 0 || published.current_on.length > 0)};
}

export const cve = {
  title: id => id.toUpperCase(),
  filters: pickFilters("to", "clock", "tenant", "channel", "selector"),

  /* The curve of one that is closed is shown from the fix's publication, where the fleet's part begins. */
  async load(query, id) {
    const ask = period => get(`coverage/${encode(id)}`, {...question(query), ...period});
    const {record, fix, list} = await gather({record: get(`cves/${encode(id)}`), fix: ask(),
                                              list: get("kernels", {limit: 10000})});
    const [start, end] = [fix.published.time, fix.coverage.p100.time], isOpenNow = fix.state === "open" && !query.to;

    return gather({
      record, fix, ...joinKernels(record, list),
      closer: fix.state === "closed" && start && start < end ? ask(periodAround(start, end)) : fix,
      exposed: isOpenNow && loadSome({...scopeOf(query), exposed_to: record.id}),
      next: isOpenNow && get("next-steps", scopeOf(query)),
    });
  },

  render(data, query) {
    const {record, fix, closer, exposed} = data;

    return [
      h("p", record.title),
      h("div.tiles",
        exposedTile(fix, query),
        stateTile(fix),
        tile("Priority", badge(fix.priority), [PRIORITIES[fix.priority], ` Why: ${fix.priority_reason}.`]),
        tile("Exposure", show.number(fix.exposure_sandbox_hours), "sandbox-hours")),
      exposed && [card("What to do", stepList(stepsToTake(data), scopeOf(query))), someSandboxes("Exposed now", exposed)],
      verdictCard(data, query),
      h("div.row", card("Evidence", evidence(record)), card("Timeline", timeline(fix))),
      h("div.row", card("Coverage", curve(closer.curve)),
        fix.stage_seconds && card("Where the time went", stageBars(fix.stage_seconds))),
      notices(fix.warnings),
      basis(fix),
    ];
  },
};
