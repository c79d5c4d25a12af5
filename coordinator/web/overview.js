/* How long a fix takes, and what is open now. */
import {attempt, gather, get} from "./api.js";
import {card, h, link, note, notices} from "./dom.js";
import {basis, headline, kernelChart, openTable, pickFilters, question, stageBars} from "./figures.js";
import * as show from "./format.js";
import {isUnderWay, progress} from "./rollouts.js";

const OPEN_SHOWN = 8;

function fleetWarnings({nodes}) {
  return [
    nodes.total > nodes.online &&
      `${show.number(nodes.total - nodes.online)} of ${show.counted(nodes.total, "node")} out of touch. ` +
      "Their sandboxes still count, on the worst kernel that they may run.",
    nodes.emulated > 0 && `${show.counted(nodes.emulated, "node")} under emulation, which is no security boundary.`,
  ].filter(Boolean);
}

export const overview = {
  title: "Overview",
  filters: pickFilters("days", "channel"),

  load: query => gather({
    latency: attempt("latency", {...question(query), state: "open", limit: OPEN_SHOWN, groups: "false"}),
    coverage: get("coverage", question(query)),
    rollouts: get("rollouts", {newest_first: true, limit: 20, channel: query.channel}),
    status: get("status"),
  }),

  render({latency, coverage, rollouts, status}, query) {
    const running = rollouts.rollouts.filter(isUnderWay).map(progress);

    if (latency.refusal)
      return [notices([show.sentence(latency.refusal), ...fleetWarnings(status)]), running, kernelChart(coverage)];

    return [
      notices([...fleetWarnings(status), ...latency.warnings.map(show.sentence)]),
      headline(latency),
      running,
      h("div.row.leading",
        kernelChart(coverage),
        card("Where the time went, on average",
             stageBars(latency.summary.mean_stage_seconds, "This needs a fix that came out after the fleet began."),
             note(link("All figures", "latency", query)))),
      card("Open now", openTable(latency, query),
           latency.cve_count > OPEN_SHOWN && note(link(`More of the ${show.number(latency.cve_count)}`, "latency", query))),
      basis(latency),
    ];
  },
};
