/* Nodes and sandboxes. */
import {get} from "./api.js";
import {badge, bar, card, link, note, pager, table} from "./dom.js";
import {FILTERS} from "./figures.js";
import * as show from "./format.js";

const PAGE_SIZE = 100;

const pageTitle = (list, query, ...what) => show.counted(...what) + (list.next || query.cursor ? " on this page" : "");

export const nodes = {
  title: "Nodes",
  filters: {state: {label: "State", choices: ["online", "silent", "connecting"]}},
  load: ({state, cursor}) => get("nodes", {state, cursor, limit: PAGE_SIZE}),

  render: (list, query) => [card(pageTitle(list, query, list.nodes.length, "node"), table([
    ["Node", node => link(node.name, "sandboxes", {node: node.name})],
    ["State", node => [badge(node.state), node.service !== "in-service" && badge(node.service)]],
    ["Isolation", node => badge(node.accelerator)],
    ["Running", node => `${node.running} of ${node.sandboxes}`],
    ["Memory", node => [`${show.number(node.memory_mib_used)} of ${show.number(node.memory_mib)} MiB`,
                        bar(node.memory_mib_used, node.memory_mib)]],
    ["Host kernel", node => show.text(node.host_kernel)],
    ["VMM", node => [show.text(node.vmm), node.warnings.map(warning => note(show.sentence(warning)))], "prose"],
  ], list.nodes, query.state ? "No node matches." : "No node has joined. `refit node token` makes a token for one."),
  pager("nodes", query, list.next))],
};

export function sandboxTable(rows, ifEmpty) {
  return table([
    ["Sandbox", sandbox => link(sandbox.name, "security", {sandbox: sandbox.name})],
    ["State", sandbox => [badge(sandbox.state), badge(sandbox.health), sandbox.contained_for && badge("contained")]],
    ["Node", sandbox => [sandbox.node, " ", sandbox.node_silent && badge("silent")]],
    ["Channel", sandbox => sandbox.channel],
    ["Kernel", sandbox => [show.kernel(sandbox.kernel), sandbox.moving_to && ` → ${show.kernel(sandbox.moving_to)}`]],
    ["Policy", sandbox => sandbox.policy || "no network"],
    ["Labels and notes", sandbox => [Object.entries(sandbox.labels).map(pair => pair.join("=")).join(", "),
                                     [sandbox.detail, sandbox.move_error].filter(Boolean).map(words => note(words))], "prose"],
  ], rows, ifEmpty);
}

export const sandboxes = {
  title: "Sandboxes",
  filters: {
    state: {label: "State", choices: ["starting", "running", "swapping", "stopping", "stopped", "failed", "frozen"]},
    channel: FILTERS.channel,
    node: {label: "Node", type: "text"},
    may_run: {label: "Kernel", type: "text"},
    selector: FILTERS.selector,
  },
  load: ({state, channel, node, may_run: kernel, selector, cursor}) =>
    get("sandboxes", {state, channel, node, may_run: kernel, selector, cursor, limit: PAGE_SIZE}),

  render: (list, query) => [card(
    pageTitle(list, query, list.sandboxes.length, "sandbox", "sandboxes"),
    sandboxTable(list.sandboxes, Object.keys(query).length > 0 ? "No sandbox matches."
                                                               : "There is no sandbox. `refit sandbox create` makes one."),
    pager("sandboxes", query, list.next))],
};
