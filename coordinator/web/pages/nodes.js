/* The hosts. */
import {encode, gather, get} from "../api.js";
import {h} from "../dom.js";
import {fleetPicture, loadPicture} from "../fleet-picture.js";
import * as show from "../format.js";
import * as to from "../links.js";
import {isDoubted} from "../node-grid.js";
import {listPage} from "../paging.js";
import {badge, bar, card, facts, joined, note, notices, sentence, table, tile, when} from "../parts.js";
import {loadSome, someSandboxes} from "./sandboxes.js";
import {alarmTable, some} from "./security.js";

const stateOf = node => [badge(node.state), node.service !== "in-service" && badge(node.service)];

/* What a silent node last said may be old, and what one in quarantine says is not believed. */
function running(node) {
  const count = `${isDoubted(node) ? "?" : show.number(node.running)} of ${show.number(node.sandboxes)}`;

  return to.sandboxes(node.sandboxes, {node: node.name}, count);
}

const doubt = node => isDoubted(node) && `It last said ${show.number(node.running)}, which is not believed.`;

const nodeTable = (rows, ifEmpty) => table([
  ["Node", node => to.node(node.name), "name"],
  ["State", stateOf],
  ["Isolation", node => badge(node.accelerator)],
  ["Running", node => [running(node), doubt(node) && note(doubt(node))], "name"],
  ["Memory", node => [`${show.mib(node.memory_mib_used)} of ${show.mib(node.memory_mib)}`,
                      bar(node.memory_mib_used, node.memory_mib)]],
  ["Host kernel", node => node.host_kernel, "name"],
  ["VMM", node => [node.vmm, node.warnings.map(warning => note(sentence(warning)))], "prose"],
], rows, ifEmpty);

const edgeTable = rows => table([
  ["Edge", edge => edge.url, "name"],
  ["Nodes in touch", edge => show.number(edge.nodes)],
  ["Commands", edge => show.number(edge.commands)],
  ["Connections", edge => show.number(edge.connections)],
  ["Carried", edge => show.size(edge.bytes)],
], rows);

const list = listPage({
  title: "Nodes", path: "nodes", nouns: ["node"], tabulate: nodeTable, ifEmpty: "no node has joined",
  filters: {state: {label: "State", choices: ["online", "silent", "connecting"]},
            service: {label: "Service", choices: ["in-service", "cordoned", "drained", "quarantined", "retired"]}},
});

export const nodes = {
  ...list,
  refreshSeconds: 2,
  load: query => gather({page: list.load(query), fleet: Object.keys(query).length === 0 && loadPicture(), all: get("edges")}),
  render: ({page, fleet, all}, query) =>
    [fleet && fleetPicture(fleet), list.render(page, query), all.edges.length > 0 && card("Edges", edgeTable(all.edges))],
};

const placed = (title, used, whole, format) =>
  tile(title, format(used), [whole === null ? "of an unknown total" : `of ${format(whole)}`, bar(used, whole)]);

export const node = {
  title: id => `Node ${id}`,
  refreshSeconds: 2,

  load: (query, id) => gather({
    record: get(`nodes/${encode(id)}`), own: loadSome({node: id}), alarms: get("alarms", {node: id, limit: 10}),
    published: get("kernels", {limit: 10000}), incidents: get("incidents", {state: "open"}),
  }),

  render: ({record, own, alarms, published, incidents}) => [
    notices(record.warnings),
    h("div.tiles",
      tile("Sandboxes running", running(record),
           doubt(record) || (record.changing > 0 && `${record.changing} starting, stopping or moving away`),
           isDoubted(record) ? "bad" : ""),
      placed("CPUs given out", record.cpus_used, record.cpus, show.number),
      placed("Memory given out", record.memory_mib_used, record.memory_mib, show.mib),
      placed("Disk given out", record.disk_mib_used, record.disk_mib, show.mib)),
    card("About it", facts([
      ["State", stateOf(record)],
      ["In quarantine for", joined(incidents.incidents.filter(each => each.nodes.includes(record.name))
                                                      .map(each => to.incident(each.id)))],
      ["Isolation", badge(record.accelerator)],
      ["Host kernel", record.host_kernel && to.link(record.host_kernel, "triage", {node: record.name})],
      ["VMM", [record.vmm, record.on_older_vmm > 0 && note(`${show.sandboxes(record.on_older_vmm)} still on an older one`)]],
      ["Holds ready", joined(published.kernels.filter(kernel => record.kernels.includes(kernel.digest)).map(to.kernel))],
      ["Spare VMs", record.spares > 0 && record.spares],
      ["Agent", record.version],
      ["Joined", when(record.joined)],
    ])),
    someSandboxes("On this node", own),
    alarms.alarms.length > 0 && some("Alarms", alarmTable(alarms.alarms), alarms, "alarms", {node: record.name}),
  ],
};
