/* From every advisory down to the few that are worth reading. */
import {attempt, gather, get} from "./api.js";
import {badge, bars, card, empty, link, note, notices, table} from "./dom.js";
import {FILTERS, REMEDIES, cveLink} from "./figures.js";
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

function matches(cve, {search = "", priority, remedy}) {
  const words = `${cve.id} ${cve.title || ""} ${cve.reason} ${cve.fixed_in || ""}`.toLowerCase();

  return (!priority || cve.priority === priority) && (!remedy || cve.remedy === remedy) &&
         search.toLowerCase().split(/\s+/).every(word => words.includes(word));
}

const wholeId = search => (/^\s*(CVE-\d{4}-\d{4,})\s*$/i.exec(search || "") || [])[1];

async function loadVerdicts({kernel, all}) {
  const stable = kernel ? null : (await get("channels")).channels.find(channel => channel.name === "stable");
  const digest = kernel || (stable && stable.kernel && stable.kernel.digest);

  return digest && get(`kernels/${encodeURIComponent(digest)}/triage`, {all});
}

/* The list is about one kernel. An id is looked up on all of them, because any may have sandboxes. */
async function lookUp(id) {
  const {record, list} = await gather({record: attempt(`cves/${id}`), list: get("kernels")});

  return {id, record, kernels: list.kernels};
}

function lookupCard({id, record, kernels}) {
  if (record.refusal)
    return card(id.toUpperCase(), empty(show.sentence(record.refusal)));

  const published = row => kernels.find(kernel => kernel.digest === row.kernel.digest) || {sandboxes: null, current_on: []};

  return card([cveLink(record.id), " on every kernel"], note(record.title), table([
    ["Kernel", row => `${row.kernel.version} (${show.digest(row.kernel.digest)})`],
    ["Verdict", row => badge(row.verdict)],
    ["Channels", row => published(row).current_on.join(", ")],
    ["Sandboxes", row => link(show.number(published(row).sandboxes), "sandboxes", {may_run: row.kernel.digest})],
    ["Why", row => row.reason, "prose"],
  ], record.kernels, "No kernel was published."));
}

function explainEmptyList(verdicts, query) {
  if (query.search || query.priority || query.remedy)
    return `Nothing in this list matches. It holds ${query.all ? "every advisory" : "only what is open"} for ` +
           `${verdicts.kernel.version}; a whole CVE id is looked up on every kernel.`;
  if (verdicts.unknown.includes("affected"))
    return "What is open is not known.";
  return verdicts.warnings.length > 0 ? "Nothing is known to be open on this kernel, but see the warnings above."
                                      : "Nothing is open on this kernel.";
}

export const triage = {
  title: "Triage",
  refreshSeconds: 60,
  filters: {
    search: {label: "Search", type: "search", hint: "id, title or file", isLocal: value => !wholeId(value)},
    priority: {...FILTERS.priority, isLocal: () => true},
    remedy: {label: "Remedy", choices: {"": "any", ...REMEDIES}, isLocal: () => true},
    all: {label: "List", choices: {"": "what is open", true: "every advisory"}},
    kernel: {label: "Kernel", choices: listKernels},
  },

  load: query => gather({verdicts: loadVerdicts(query), lookup: wholeId(query.search) && lookUp(wholeId(query.search))}),

  render({verdicts, lookup}, query) {
    const elsewhere = lookup && lookup.id === wholeId(query.search) && lookupCard(lookup);

    if (!verdicts)
      return [elsewhere, card("No kernel", empty("The stable channel has no kernel. `refit kernel publish` gives it one."))];

    const found = verdicts.cves.filter(cve => matches(cve, query));
    const first = Math.max(0, Number(query.cursor) || 0), next = first + PAGE_SIZE;

    return [
      notices(verdicts.warnings.map(show.sentence)),
      elsewhere,
      card(`What applies to ${verdicts.kernel.version}`, funnel(verdicts),
           verdicts.dismissed_by_people > 0 && note(`People dismissed ${show.number(verdicts.dismissed_by_people)}.`)),
      card(`Reading list: ${show.counted(found.length, "CVE")}`,
           table([
             ["CVE", cve => cveLink(cve.id)],
             ["Priority", cve => badge(cve.priority)],
             ["Verdict", cve => badge(cve.verdict)],
             ["Remedy", cve => show.text(REMEDIES[cve.remedy])],
             ["Fixed in", cve => show.text(cve.remedy_release || cve.fixed_in)],
             ["Title and evidence", cve => [cve.title, note(cve.reason)], "prose"],
           ], found.slice(first, next), explainEmptyList(verdicts, query)),
           next < found.length && note(link("Next page", "triage", {...query, cursor: next}))),
    ];
  },
};
