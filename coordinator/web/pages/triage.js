/* From every advisory down to the few that are worth reading, for one kernel. */
import {encode, get} from "../api.js";
import {h} from "../dom.js";
import {listKernels, pickFilters} from "../filters.js";
import * as show from "../format.js";
import * as to from "../links.js";
import {PAGE_SIZE, nextOffset, offsetOf, pager} from "../paging.js";
import {badge, bars, card, empty, legend, note, notices, prose, table} from "../parts.js";
import {stepList} from "../steps.js";
import {REMEDIES, VERDICTS} from "../words.js";

const EVERY = "any";

/* Each step leaves one more verdict out. */
const FUNNEL = [["Advisories"], ["Not withdrawn", "rejected"], ["This version had the bug", "never-affected"],
                ["Not fixed in this build", "fixed"], ["Not left out by its configuration", "not-built"]];

/* `subject` is the part of an address that names the kernel. */
export function funnel({summary, open_by_priority: open, unknown}, subject) {
  const count = verdicts => verdicts.reduce((sum, verdict) => sum + summary[verdict], 0);
  const row = (label, left, filters) => [label, left, to.link(show.number(left), "triage", {...subject, ...filters})];
  let verdicts = Object.keys(VERDICTS);

  if (unknown.includes("affected"))
    return empty("what applies is not known, because there are no CNA records. `refit feed add cna` loads them");

  return bars([
    ...FUNNEL.map(([label, dropped]) => {
      verdicts = verdicts.filter(verdict => verdict !== dropped);
      return row(label, count(verdicts), {verdict: !dropped ? EVERY : verdicts.length > 2 && verdicts.join(",")});
    }),
    row("Exploited, or an escalation", count(verdicts) - open.routine, {priority: "exploited,escalation"}),
  ], count(Object.keys(VERDICTS)));
}

function stepsFor({kernel, open_by_remedy: open, summary, approximate}, subject) {
  const list = (count, filters) => to.link(show.counted(count, "CVE"), "triage", {...subject, ...filters});
  const digest = !approximate && show.digest(kernel.digest);

  if (approximate)
    return [{summary: "Install your distribution's newest kernel on this host.", evidence: "Drain the node first."}];

  return [
    open.update > 0 && {summary: "Roll out a newer release of this branch.", command: "refit status",
                        evidence: ["That closes ", list(open.update, {remedy: "update"}), ". The ", to.link("overview", ""),
                                   " names the release."]},
    open.branch > 0 && {summary: "Move to a newer branch, or carry the patches.", command: `refit kernel advise ${digest}`,
                        evidence: ["Only a newer branch fixes ", list(open.branch, {remedy: "branch"}), "."]},
    open.none > 0 && {summary: "Leave the code out, contain it, or wait.", command: `refit triage ${digest} --by-option`,
                      evidence: ["No release fixes ", list(open.none, {remedy: "none"}), "."]},
    summary.review > 0 && {summary: "Read those that the evidence does not decide.",
                           evidence: [list(summary.review, {verdict: "review"}), " to review. Each page has its command."]},
  ].filter(Boolean);
}

async function findRoute({kernel, node}) {
  if (kernel || node)
    return kernel ? `kernels/${encode(kernel)}/triage` : `nodes/${encode(node)}/triage`;

  const stable = (await get("channels")).channels.find(channel => channel.name === "stable");

  return stable && stable.kernel && `kernels/${stable.kernel.digest}/triage`;
}

function explainEmptyList(verdicts, query) {
  if (query.search || query.priority || query.remedy || query.verdict)
    return `nothing that is ${query.verdict ? "listed" : "open"} for ${verdicts.kernel.version} matches`;
  if (verdicts.unknown.includes("affected"))
    return "what is open is not known";
  return verdicts.warnings.length > 0 ? "nothing is known to be open on this kernel, but see the warnings above"
                                      : "nothing is open on this kernel";
}

const readingList = (verdicts, query) => card(`Reading list: ${show.counted(verdicts.cve_count, "CVE")}`,
  table([
    ["CVE", cve => to.cve(cve.id)],
    ["Priority", cve => badge(cve.priority)],
    ["Verdict", cve => badge(cve.verdict)],
    ["Remedy", cve => REMEDIES[cve.remedy]],
    ["Fixed in", cve => cve.remedy_release || cve.fixed_in],
    ["Title and evidence", cve => [cve.title, note("Verdict: ", prose(cve.reason), `. Priority: ${cve.priority_reason}.`)],
     "prose"],
  ], verdicts.cves, explainEmptyList(verdicts, query)),
  query.search && note(to.link("Search every kernel and every advisory", "search", {text: query.search})),
  pager("triage", query, nextOffset(query, verdicts.cve_count)),
  legend(verdicts.cves.flatMap(cve => [cve.priority, cve.verdict])));

export const triage = {
  title: "Triage",
  refreshSeconds: 30,
  filters: {
    search: {label: "In this list", type: "search", hint: "id, title or file"},
    verdict: {label: "Verdict", choices: {"": "open", ...Object.fromEntries(Object.keys(VERDICTS).map(word => [word, word])),
                                          [EVERY]: "every advisory"}},
    ...pickFilters("priority", "remedy"),
    kernel: {label: "Kernel", choices: () => listKernels("the stable channel's")},
    node: {label: "Host kernel of node", isHidden: true},
  },

  async load(query) {
    const {search, verdict, priority, remedy} = query, route = await findRoute(query);

    return route && get(route, {search, priority, remedy, all: verdict === EVERY, verdict: verdict !== EVERY && verdict,
                                offset: offsetOf(query), limit: PAGE_SIZE});
  },

  render(verdicts, query) {
    if (!verdicts)
      return [card("No kernel", empty("the stable channel has no kernel. `refit kernel publish` gives it one"))];

    const subject = {kernel: query.kernel, node: query.node}, steps = stepsFor(verdicts, subject);
    const name = verdicts.approximate ? [verdicts.kernel.version, " on ", to.node(query.node)] : to.kernel(verdicts.kernel);
    const isNarrowed = ["search", "verdict", "priority", "remedy", "page"].some(key => query[key]);
    const summary = h("div.row",
      card(["What applies to ", name], funnel(verdicts, subject),
           verdicts.dismissed_by_people > 0 && note(`People dismissed ${show.number(verdicts.dismissed_by_people)}.`)),
      steps.length > 0 && h("section.card.narrow", h("h2", "What to do"), stepList(steps)));
    const list = readingList(verdicts, query);

    return [notices(verdicts.warnings), isNarrowed ? [list, summary] : [summary, list]];
  },
};
