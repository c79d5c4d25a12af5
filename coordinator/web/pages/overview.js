/* What to do now, who is exposed, and how long a fix takes. */
import {attempt, gather, get} from "../api.js";
import {h} from "../dom.js";
import {basis, headline, kernelChart, openTable, question, remedyTiles, scopeOf, stageBars, theRest} from "../figures.js";
import {pickFilters} from "../filters.js";
import {fleetPicture, loadPicture} from "../fleet-picture.js";
import * as show from "../format.js";
import {link} from "../links.js";
import {card, note, notices} from "../parts.js";
import {stepList} from "../steps.js";
import {isUnderWay, progress} from "./rollouts.js";

const OPEN_SHOWN = 8, STEPS_SHOWN = 3;
const NOTHING_TO_DO = {summary: "Nothing needs doing.", evidence: "No sandbox runs with a known open CVE."};

function fleetWarnings({nodes}) {
  return [
    nodes.total > nodes.online &&
      `${show.number(nodes.total - nodes.online)} of ${show.counted(nodes.total, "node")} out of touch. ` +
      "Their sandboxes still count, on the worst kernel that they may run.",
    nodes.emulated > 0 && `${show.counted(nodes.emulated, "node")} under emulation, which is no security boundary.`,
  ].filter(Boolean);
}

/* With no verdicts, that there are no steps means nothing. */
function whatToDo({next, latency}, query) {
  const steps = next.steps.length === 0 && !latency.refusal ? [NOTHING_TO_DO] : next.steps;
  const shown = steps.filter((step, i) => query.steps || step.urgent || i < STEPS_SHOWN);

  return steps.length > 0 && card("What to do now", stepList(shown, scopeOf(query)),
    shown.length < steps.length && note(link(`All ${steps.length} steps`, "", {...query, steps: "all"})));
}

export const overview = {
  title: "Overview",
  filters: pickFilters("days", "tenant", "channel"),

  load: query => gather({
    next: get("next-steps", scopeOf(query)),
    latency: attempt("latency", {...question(query), state: "open", limit: OPEN_SHOWN, groups: "false"}),
    coverage: get("coverage", question(query)),
    rollouts: get("rollouts", {newest_first: true, limit: 20, channel: query.channel}),
    status: get("status"),
    fleet: loadPicture(),
  }),

  render(data, query) {
    const {latency, coverage, rollouts, status, fleet} = data;
    const running = rollouts.rollouts.filter(isUnderWay).map(progress);

    if (latency.refusal)
      return [whatToDo(data, query), notices([latency.refusal, ...fleetWarnings(status)]), running, fleetPicture(fleet),
              kernelChart(coverage)];

    return [
      whatToDo(data, query),
      remedyTiles(latency, query),
      headline(latency, query),
      notices([...fleetWarnings(status), ...latency.warnings]),
      running,
      fleetPicture(fleet),
      card("Open now", openTable(latency, query), theRest(latency, query)),
      h("div.row.leading",
        kernelChart(coverage),
        card("Where the time went, on average",
             stageBars(latency.summary.mean_stage_seconds, "this needs a fix that came out after the fleet began"),
             note(link("All figures", "latency", query)))),
      basis(latency),
    ];
  },
};
