/* From every advisory down to the few that are worth reading. */
import {get} from "./api.js";
import {badge, bars, card, empty, link, note, notices, table} from "./dom.js";
import {FILTERS, cveLink} from "./figures.js";
import * as show from "./format.js";

const PAGE_SIZE = 100;

async function listKernels() {
  const {kernels} = await get("kernels");

  return {"": "the stable channel's",
          ...Object.fromEntries(kernels.map(kernel => [kernel.digest, `${kernel.release} (${show.digest(kernel.digest)})`]))};
}

function funnel({summary, open_by_priority: open, unknown}) {
  if (unknown.includes("affected"))
    return empty("What applies is not known, because there are no CNA records. `refit feed add cna` loads them.");

  const steps = [["Advisories", 0], ["Not withdrawn", summary.rejected],
                 ["This version had the bug", summary["never-affected"]], ["Not fixed in this build", summary.fixed],
                 ["Not left out by its configuration", summary["not-built"]], ["Exploited, or an escalation", open.routine]];
  const total = Object.values(summary).reduce((sum, count) => sum + count, 0);
  let left = total;

  return bars(steps.map(([label, dropped]) => {
    left -= dropped || 0;
    return [label, left, show.number(left)];
  }), total);
}

const nothingListed = ({unknown}) =>
  unknown.includes("affected") ? "What is open is not known." : "Nothing is open on this kernel.";

function matches(cve, {search = "", priority}) {
  const words = `${cve.id} ${cve.title || ""} ${cve.reason} ${cve.fixed_in || ""}`.toLowerCase();

  return (!priority || cve.priority === priority) && search.toLowerCase().split(/\s+/).every(word => words.includes(word));
}

export const triage = {
  title: "Triage",
  refreshSeconds: 60,
  filters: {
    search: {label: "Search", type: "search", hint: "id, title or file", isLocal: true},
    priority: {...FILTERS.priority, isLocal: true},
    all: {label: "List", choices: {"": "what is open", true: "every advisory"}},
    kernel: {label: "Kernel", choices: listKernels},
  },

  async load({kernel, all}) {
    const stable = kernel ? null : (await get("channels")).channels.find(channel => channel.name === "stable");
    const digest = kernel || (stable && stable.kernel && stable.kernel.digest);

    return digest && get(`kernels/${encodeURIComponent(digest)}/triage`, {all});
  },

  render(verdicts, query) {
    if (!verdicts)
      return [card("No kernel", empty("The stable channel has no kernel. `refit kernel publish` gives it one."))];

    const found = verdicts.cves.filter(cve => matches(cve, query));
    const first = Math.max(0, Number(query.cursor) || 0), next = first + PAGE_SIZE;

    return [
      notices(verdicts.warnings.map(show.sentence)),
      card(`What applies to ${verdicts.kernel.version}`, funnel(verdicts),
           verdicts.dismissed_by_people > 0 && note(`People dismissed ${show.number(verdicts.dismissed_by_people)}.`)),
      card(`Reading list: ${show.counted(found.length, "CVE")}`,
           table([
             ["CVE", cve => cveLink(cve.id)],
             ["Priority", cve => badge(cve.priority)],
             ["Verdict", cve => badge(cve.verdict)],
             ["Fixed in", cve => show.text(cve.fixed_in)],
             ["Title and evidence", cve => [cve.title, note(cve.reason)], "prose"],
           ], found.slice(first, next), verdicts.cves.length > 0 ? "No CVE matches." : nothingListed(verdicts)),
           next < found.length && note(link("Next page", "triage", {...query, cursor: next}))),
    ];
  },
};
