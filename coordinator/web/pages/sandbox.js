/* One sandbox. */
import {attempt, encode, gather, get} from "../api.js";
import {h} from "../dom.js";
import * as show from "../format.js";
import * as to from "../links.js";
import {badge, bar, bars, card, empty, facts, joined, note, prose, sentence, table, tile, when} from "../parts.js";
import {kernelOf, labelsOf, nodeOf, stateOf} from "./sandboxes.js";
import {alarmTable, denialTable, some} from "./security.js";

const ROWS = 10, EVENTS_SHOWN = 50;

const COSTS = {money: ["Money", show.money], requests: ["Requests", show.number], bytes: ["Bytes", show.size]};

/* For a sandbox or a tenant. */
export function spending({spent, budget}) {
  const rows = Object.entries(COSTS).map(([key, [label, format]]) => budget[key] === null
    ? [label, 0, `${format(spent[key])}, with no limit`]
    : [label, spent[key], `${format(spent[key])} of ${format(budget[key])}`, budget[key]]);

  return card("Spent, against its budget", bars(rows), spent.estimated && note("Some of the money is an estimate."));
}

function useTiles(record, use) {
  const gauge = (title, used, whole, format, remark) => use.refusal
    ? tile(title, "Not known", `of ${format(whole)}`)
    : tile(title, format(used), [`of ${format(whole)}`, remark, bar(used, whole)]);

  return [gauge("CPUs in use", use.cpus, record.cpus, show.number, ` · ${show.duration(use.cpu_seconds)} in all, in this VM`),
          gauge("Memory in use", use.memory_bytes, record.memory_mib * 2 ** 20, show.size),
          gauge("Disk in use", use.disk_bytes, record.disk_mib * 2 ** 20, show.size)];
}

function exposureTile({kernel, state}, verdicts) {
  if (!kernel || state === "frozen")
    return tile("Known open CVEs", show.UNKNOWN, "It runs no kernel.");
  if (verdicts.refusal || verdicts.unknown.includes("affected"))
    return tile("Known open CVEs", "Not known", null, "warn");

  const list = (count, remedy) => to.link(show.number(count), "triage", {kernel: show.digest(kernel.digest), remedy});
  const {affected, review} = verdicts.summary, {update} = verdicts.open_by_remedy;

  return tile("Known open CVEs", list(affected + review), ["An update fixes ", list(update, "update"), "."],
              update > 0 ? "warn" : "");
}

const describeMove = move => [badge(move.state), " from ", to.node(move.from), " to ", to.node(move.to),
                              move.error && note(sentence(move.error))];

const EXPIRY_WORDS = {"pause": ", and pauses", "stop": ", and stops", "remove-if-running": ", if it runs"};

const describePreview = preview =>
  [`Port ${preview.port}, ${preview.public ? "public" : "private"}, until `, when(preview.expires)];

const about = (record, {previews}) => card("About it", facts([
  ["State", [stateOf(record), " ", sentence(record.detail)]],
  ["Kernel", kernelOf(record)],
  ["Node", nodeOf(record)],
  ["Move between nodes", record.node_move && describeMove(record.node_move)],
  ["Previews", previews.length > 0 && previews.map(preview => h("div", describePreview(preview)))],
  ["Tenant", to.tenant(record.tenant)],
  ["Channel", to.channel(record.channel)],
  ["In quarantine for", to.incident(record.incident)],
  ["Contained for", to.cve(record.contained_for)],
  ["Last swap", record.last_swap && [badge(record.last_swap.processes), " ", sentence(record.last_swap.reason)]],
  ["Last move failed", sentence(record.move_error)],
  ["Held until", record.held_until && when(record.held_until)],
  ["Image", record.image],
  ["Policy", record.policy || "none, so it has no network"],
  ["Narrowed to", record.network?.allow && (record.network.allow.join(", ") || "nothing")],
  ["Also denied", record.network?.deny?.join(", ")],
  ["Ports by host name", record.ports !== "closed" && record.ports],
  ["Secrets", joined(record.secrets.map(to.secret))],
  ["Labels", labelsOf(record)],
  ["Forked from", to.sandbox(record.forked_from)],
  ["Created", when(record.created)],
  ["Expires", record.expires && [when(record.expires), EXPIRY_WORDS[record.on_expiry]]],
  ["Id", h("code", record.id)],
]));

const pastKernels = ({kernels}) => card("Its kernels over time", table([
  ["Kernel", row => to.kernel(row.kernel)],
  ["From", row => row.since ? when(row.since, show.minute) : "not known"],
], [...kernels].reverse(), "it has not booted yet"));

const eventCard = ({events}, name) => card("Events", table([
  ["Time", event => when(event.time)],
  ["Event", event => badge(event.kind)],
  ["Detail", event => [sentence(event.detail), event.deadline && [" Its deadline is ", when(event.deadline), "."]], "prose"],
], events.slice(-EVENTS_SHOWN).reverse(), "there has been none lately"),
events.length > EVENTS_SHOWN &&
  note(prose(`These are the last ${EVENTS_SHOWN}. \`refit events --sandbox ${name}\` has more.`)));

export const sandbox = {
  title: (id, data) => data ? show.fullName(data.record) : id,

  async load(query, id) {
    const record = await get(`sandboxes/${encode(id)}`), name = show.fullName(record);

    return gather({
      record, name,
      use: attempt(`sandboxes/${record.id}/use`),
      past: get(`sandboxes/${record.id}/kernels`),
      verdicts: record.kernel && attempt(`kernels/${record.kernel.digest}/triage`, {summary: true}),
      exposed: get(`sandboxes/${record.id}/previews`),
      events: get("events", {sandbox: record.id}),
      alarms: get("alarms", {sandbox: name, limit: ROWS}),
      traffic: get("traffic", {sandbox: name, outcome: "denied", limit: ROWS}),
    });
  },

  render: ({record, exposed, name, use, past, verdicts, events, alarms, traffic}) => [
    h("div.tiles", exposureTile(record, verdicts), useTiles(record, use)),
    use.refusal && note("Its use is not known: ", prose(use.refusal), "."),
    h("div.row", about(record, exposed), h("div.column",
      record.secrets.length > 0 || record.spent.requests > 0 ? spending(record) : card("Spent", empty("it has no secret")),
      pastKernels(past))),
    alarms.alarms.length > 0 && some("Alarms", alarmTable(alarms.alarms), alarms, "alarms", {sandbox: name}),
    some("Denied connections", denialTable(traffic.decisions), traffic, "denials", {sandbox: name}),
    eventCard(events, name),
  ],
};
