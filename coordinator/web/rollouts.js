/* Rollouts, as they happen. */
import {attempt, gather, get} from "./api.js";
import {periodAround} from "./charts.js";
import {badge, bar, card, facts, h, link, note, pager, table, tile} from "./dom.js";
import {FILTERS, kernelChart} from "./figures.js";
import {sandboxTable} from "./fleet.js";
import * as show from "./format.js";

const journey = rollout => rollout.vmm ? "a newer VMM" : `${show.kernel(rollout.from)} → ${show.kernel(rollout.to)}`;
const moved = rollout => `${show.number(rollout.moved)} of ${show.number(rollout.total)}`;
const elapsed = (rollout, end) => end && show.duration(show.secondsBetween(rollout.started, end));

export const isUnderWay = rollout => !rollout.ended;

export function progress(rollout) {
  return card([link(`Rollout ${rollout.id}`, `rollouts/${rollout.id}`), ` of ${rollout.channel}: ${journey(rollout)} `,
               badge(rollout.state)],
              bar(rollout.moved, rollout.total),
              note(`${moved(rollout)} moved. `, rollout.detail && show.sentence(rollout.detail)));
}

export const rollouts = {
  title: "Rollouts",
  filters: {channel: FILTERS.channel},
  refreshSeconds: 2,
  load: ({channel, cursor}) => get("rollouts", {channel, cursor, newest_first: true, limit: 50}),

  render: (list, query) => [
    list.rollouts.filter(isUnderWay).map(progress),
    card("All rollouts", table([
      ["Rollout", row => link(`Rollout ${row.id}`, `rollouts/${row.id}`)],
      ["State", row => badge(row.state)],
      ["Channel", row => row.channel],
      ["Kernel", journey],
      ["Moved", moved],
      ["Started", row => show.time(row.started)],
      ["Took", row => elapsed(row, row.ended)],
      ["By", row => row.author],
    ], list.rollouts, "There has been no rollout. `refit rollout start` begins one."), pager("rollouts", query, list.next)),
  ],
};

export const rollout = {
  title: id => `Rollout ${id}`,
  refreshSeconds: 1,

  async load(query, id) {
    const record = await get(`rollouts/${encodeURIComponent(id)}`), {channel} = record;

    return gather({record, coverage: attempt("coverage", {channel, ...periodAround(record.started, record.ended)}),
                   moving: isUnderWay(record) && get("sandboxes", {channel, state: "swapping", limit: 20})});
  },

  render: ({record, coverage, moving}) => [
    progress(record),
    h("div.tiles",
      tile("Moved", moved(record), record.left_behind > 0 && `${show.number(record.left_behind)} left behind`),
      tile("Wave", `${record.wave} of ${record.wave_count}`, record.waves.split(",").join(", then ")),
      tile("Failures", show.number(record.failures), `The budget is ${record.max_failures}.`, record.failures > 0 ? "bad" : ""),
      tile(record.ended ? "Took" : "Running for", elapsed(record, record.ended || coverage.to),
           `From ${show.time(record.started)}`)),
    h("div.row.leading",
      coverage.refusal ? card("Sandboxes by kernel", note(show.sentence(coverage.refusal))) : kernelChart(coverage),
      card("Course and terms", facts([
        ...["50", "95", "100"].map(share => [`To ${share}%`, elapsed(record, record.reached[`p${share}`])]),
        ["Last failure", record.last_failure],
        ["Taken back for", record.rollback_cause],
        ["Started by", [record.author, " ", record.emergency && badge("emergency")]],
        ["At once", record.max_unavailable],
        ["Soak", show.duration(record.soak_seconds)],
        ["Drain deadline", show.duration(record.drain_seconds)],
        ["Windows", record.windows],
      ]))),
    moving && card("Moving now", sandboxTable(moving.sandboxes, "No sandbox is moving at this moment.")),
  ],
};
