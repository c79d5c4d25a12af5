/* Rollouts, as they happen. */
import {attempt, encode, gather, get} from "../api.js";
import {periodAround} from "../charts.js";
import {h} from "../dom.js";
import {kernelChart} from "../figures.js";
import {pickFilters} from "../filters.js";
import {fleetPicture, loadPicture} from "../fleet-picture.js";
import * as show from "../format.js";
import * as to from "../links.js";
import {listPage} from "../paging.js";
import {badge, bar, card, empty, facts, note, prose, sentence, table, tile, when} from "../parts.js";
import {loadSome, someSandboxes} from "./sandboxes.js";

export const isUnderWay = rollout => !rollout.ended;

const isGoingBack = rollout => Boolean(rollout.rollback_cause);
const elapsed = (rollout, end) => end && show.duration(show.secondsBetween(rollout.started, end));
const share = rollout => `${show.number(rollout.moved)} of ${show.number(rollout.total)}`;

const outcome = rollout =>
  isGoingBack(rollout) ? [`${share(rollout)} taken back to `, to.kernel(rollout.from)] : `${share(rollout)} moved`;

function journey(rollout) {
  if (rollout.vmm && rollout.from && rollout.from.digest === rollout.to.digest)
    return "a newer VMM";
  if (isGoingBack(rollout))
    return ["back from ", to.kernel(rollout.to)];
  return !rollout.from || rollout.from.digest === rollout.to.digest ? ["to ", to.kernel(rollout.to)]
                                                                    : [to.kernel(rollout.from), " → ", to.kernel(rollout.to)];
}

export const progress = rollout => card(
  [to.rollout(rollout.id), " of ", to.channel(rollout.channel), ": ", journey(rollout), " ", badge(rollout.state)],
  bar(rollout.moved, rollout.total, isGoingBack(rollout) || ["halted", "aborted"].includes(rollout.state) ? "warn" : ""),
  h("p", outcome(rollout), isGoingBack(rollout) && [", because ", prose(rollout.rollback_cause)], ". ",
    sentence(rollout.detail)));

export const rolloutTable = (rows, ifEmpty) => table([
  ["Rollout", row => to.rollout(row.id)],
  ["State", row => badge(row.state)],
  ["Channel", row => to.channel(row.channel), "name"],
  ["Kernel", journey],
  ["Outcome", row => [outcome(row), isGoingBack(row) && note(sentence(row.rollback_cause))], "prose"],
  ["Started", row => when(row.started)],
  ["Took", row => elapsed(row, row.ended)],
  ["By", row => row.author, "name"],
], rows, ifEmpty);

const list = listPage({
  title: "Rollouts", path: "rollouts", fixed: {newest_first: true}, nouns: ["rollout"], filters: pickFilters("channel"),
  tabulate: rolloutTable, ifEmpty: "there has been no rollout. `refit rollout start` begins one",
});

export const rollouts = {
  ...list,
  refreshSeconds: 2,
  render: (page, query) => [page.rollouts.filter(isUnderWay).map(progress), list.render(page, query)],
};

function tiles(record, now) {
  const own = (count, filters, words) => to.sandboxes(count, {rollout: record.id, ...filters}, words);
  const target = isGoingBack(record) ? record.from : record.to;

  return h("div.tiles",
    tile(isGoingBack(record) ? "Taken back" : "Moved",
         to.sandboxes(record.moved, {channel: record.channel, may_run: show.digest(target.digest)}, share(record)),
         record.left_behind > 0 && `${show.number(record.left_behind)} left behind`),
    tile("Processes carried", own(record.carried, {last_swap: "carried"}),
         [own(record.went_cold, {last_swap: "cold"}), " went cold, and ", own(record.lost_processes, {last_swap: "lost"}),
          " lost theirs."], record.lost_processes > 0 ? "bad" : ""),
    tile("Wave", `${record.wave} of ${record.wave_count}`, record.waves.split(",").join(", then ")),
    tile("Failures", own(record.failures, {last_swap: "failed"}), `The budget is ${record.max_failures}.`,
         record.failures > 0 ? "bad" : ""),
    tile(record.ended ? "Took" : "Running for", elapsed(record, record.ended || now), ["From ", when(record.started)]));
}

const terms = record => card("Course and terms", facts([
  ...["50", "95", "100"].map(percent => [`To ${percent}%`, elapsed(record, record.reached[`p${percent}`])]),
  ["CVEs", record.from && record.from.digest !== record.to.digest && to.link("Those that it closes", "cves", {
    state: "any", channel: record.channel,
    open_on: show.digest(record.from.digest), closed_on: show.digest(record.to.digest)})],
  ["Last failure", prose(record.last_failure)],
  ["Started by", [record.author, " ", record.emergency && badge("emergency"), record.cold && badge("cold")]],
  ["At once", record.max_unavailable],
  ["Soak", show.duration(record.soak_seconds)],
  ["Drain deadline", show.duration(record.drain_seconds)],
  ["Windows", record.windows],
]));

export const rollout = {
  title: (id, data) => `Rollout ${data ? data.record.id : id}`,
  refreshSeconds: 1,

  async load(query, id) {
    const record = await get(`rollouts/${encode(id)}`), {channel} = record;

    return gather({record, coverage: attempt("coverage", {channel, ...periodAround(record.started, record.ended)}),
                   fleet: isUnderWay(record) && loadPicture(),
                   moving: isUnderWay(record) && loadSome({channel, moving: true})});
  },

  render: ({record, coverage, fleet, moving}) => [
    progress(record),
    tiles(record, coverage.to),
    fleet && fleetPicture(fleet),
    moving && someSandboxes("Moving, or waiting to", moving, "none at this moment"),
    h("div.row.leading", coverage.refusal ? card("Sandboxes by kernel", empty(coverage.refusal)) : kernelChart(coverage),
      terms(record)),
  ],
};
