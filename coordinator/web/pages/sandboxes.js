/* The list of sandboxes, whole or as a part of another page. */
import {get} from "../api.js";
import {FILTERS, listKernels, pickFilters} from "../filters.js";
import * as show from "../format.js";
import * as to from "../links.js";
import {listPage} from "../paging.js";
import {badge, card, joined, note, sentence, table, when} from "../parts.js";
import {REMEDIES} from "../words.js";

const SOME = 10;

export const stateOf = sandbox => [
  badge(sandbox.state), sandbox.moving_to && sandbox.state === "running" && badge("waiting"), badge(sandbox.health),
  sandbox.contained_for && badge("contained"),
];

export const nodeOf = sandbox =>
  [to.node(sandbox.node), " ", sandbox.node_silent && badge("silent"), sandbox.node_quarantined && badge("quarantined")];

/* Late in a swap it is on its new kernel already. */
export function kernelOf({kernel, last_kernel: last, moving_to: next}) {
  if (!kernel)
    return next ? ["→ ", to.kernel(next)] : last ? ["last ran ", to.kernel(last)] : show.UNKNOWN;
  return [to.kernel(kernel), next && next.digest !== kernel.digest && [" → ", to.kernel(next)]];
}

export const labelsOf = ({labels}) =>
  joined(Object.entries(labels).map(pair => to.link(pair.join("="), "sandboxes", {selector: pair.join("=")})));

const remarks = sandbox => [
  sandbox.held_until && ["Its owner holds it until ", when(sandbox.held_until), "."],
  sandbox.incident && ["In quarantine for ", to.incident(sandbox.incident), "."],
  sentence(sandbox.detail),
  sentence(sandbox.move_error),
].filter(Boolean).map(words => note(words));

const sandboxTable = (rows, ifEmpty) => table([
  ["Sandbox", sandbox => to.sandbox(show.fullName(sandbox)), "name"],
  ["State", stateOf],
  ["Kernel", kernelOf],
  ["Node", nodeOf, "name"],
  ["Channel", sandbox => to.channel(sandbox.channel)],
  ["Labels and notes", sandbox => [labelsOf(sandbox), remarks(sandbox)], "prose"],
], rows, ifEmpty);

/* The first few that pass these filters, with a link to the rest. */
export const loadSome = async filters => ({...await get("sandboxes", {...filters, count: true, limit: SOME}), filters});

export const someSandboxes = (title, {sandboxes: rows, total, filters}, ifEmpty = "there is none") => card(
  [`${title}: `, to.sandboxes(total, filters, show.sandboxes(total))], sandboxTable(rows, ifEmpty),
  total > rows.length && note(to.sandboxes(total, filters, `All ${show.number(total)}`)));

const hidden = (label, choices) => ({label, choices, isHidden: true});

export const sandboxes = listPage({
  title: "Sandboxes", path: "sandboxes", fixed: {count: true}, nouns: ["sandbox", "sandboxes"],
  filters: {
    search: {label: "Name", type: "search"},
    state: {label: "State", choices: ["starting", "running", "swapping", "stopping", "stopped", "pausing", "paused", "failed",
                                      "removing", "freezing", "frozen"]},
    may_run: {label: "Kernel", choices: listKernels},
    exposed_to: {label: "Exposed to", hint: "any", suggestions: async () => ["any", ...Object.keys(REMEDIES)]},
    ...pickFilters("channel", "tenant"),
    node: {label: "Node"},
    selector: {...FILTERS.selector, hint: "key=value", needsSuggestions: false},
    secret: hidden("Secret"),
    incident: hidden("Incident"),
    rollout: hidden("Last moved by rollout"),
    last_swap: hidden("Last swap", ["carried", "cold", "lost", "failed"]),
    moving: hidden("Moving", {"": "any", true: "yes", false: "no"}),
  },
  tabulate: sandboxTable, ifEmpty: "there is no sandbox. `refit sandbox create` makes one",
});
