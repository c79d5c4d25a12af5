/* The nodes and their sandboxes, coloured by kernel. A small fleet shows each sandbox, and a large one each node. */
import {get} from "./api.js";
import {colourKernels} from "./colours.js";
import {h, styled} from "./dom.js";
import * as show from "./format.js";
import * as to from "./links.js";
import {isDoubted, nodeGrid} from "./node-grid.js";
import {badge, card, empty} from "./parts.js";

const SMALL_NODES = 40, SMALL_SANDBOXES = 400;
const CHANGING = ["starting", "swapping", "stopping", "pausing", "removing", "freezing"];

const byName = new Intl.Collator("en", {numeric: true});
const sum = numbers => numbers.reduce((total, each) => total + each, 0);
const box = (element, shade) => styled(element, {backgroundColor: shade ? `var(--${shade})` : ""});

export async function loadPicture() {
  const {nodes, kernels} = await get("fleet-map");
  const isSmall = nodes.length <= SMALL_NODES &&
                  sum(nodes.map(node => node.resting + sum(Object.values(node.kernels)))) <= SMALL_SANDBOXES;

  return {nodes: nodes.sort((a, b) => byName.compare(a.name, b.name)), kernels,
          sandboxes: isSmall && (await get("sandboxes")).sandboxes};
}

/* The list of sandboxes leads to the same pages, so these are kept out of the keyboard's way. */
function sandboxBox(sandbox, colours) {
  const name = show.fullName(sandbox), kernel = sandbox.state !== "frozen" && sandbox.kernel;
  const title = [name, sandbox.state, kernel && kernel.release].filter(Boolean).join(", ");
  const isChanging = sandbox.moving_to || CHANGING.includes(sandbox.state);

  return box(h(`a.box.${isChanging ? "changing" : ""}`, {href: to.address(`sandboxes/${name}`), title, tabindex: -1}),
             kernel && colours[show.digest(kernel.digest)]);
}

const hosts = ({nodes, sandboxes}, colours) => h("div.hosts", nodes.map(node => h(
  `div.host.${isDoubted(node) ? "doubted" : ""}`,
  to.node(node.name), " ", node.state !== "online" && badge(node.state), node.service !== "in-service" && badge(node.service),
  h("div.boxes", {"aria-hidden": true},
    sandboxes.filter(sandbox => sandbox.node === node.name).map(sandbox => sandboxBox(sandbox, colours))))));

function keys({nodes, kernels, sandboxes}, counts, colours) {
  const key = (count, mark, ...words) => count > 0 && h("span", mark, words);
  const count = test => nodes.filter(test).length, total = member => sum(nodes.map(node => node[member]));
  const doubted = count(isDoubted), heldOut = count(node => node.service !== "in-service" && !isDoubted(node));

  return h("div.keys",
    [...kernels].reverse().map(kernel => {
      const digest = show.digest(kernel.digest);

      return key(counts[digest], box(h("span.box"), colours[digest]), to.kernel(kernel), ": ",
                 to.sandboxes(counts[digest], {may_run: digest}, show.sandboxes(counts[digest])));
    }),
    key(total("resting"), h("span.box"), `${show.number(total("resting"))} not running`),
    key(total("changing"), h("span.box.changing"), `${show.number(total("changing"))} moving or stopping`),
    key(doubted, !sandboxes && h("span.box.doubted"), `${show.counted(doubted, "node")} silent or in quarantine`),
    key(heldOut, !sandboxes && h("span.box.held-out"), `${show.counted(heldOut, "node")} cordoned or drained`));
}

const shareBar = (counts, colours) => h("div.shares", {"aria-hidden": true}, Object.keys(colours).map(
  digest => styled(box(h("span"), colours[digest]), {flexGrow: counts[digest]})));

export function fleetPicture(fleet) {
  const releases = Object.fromEntries(fleet.kernels.map(kernel => [show.digest(kernel.digest), kernel.release]));
  const counts = {};

  if (fleet.nodes.length === 0)
    return card("The fleet", empty("no node has joined. `refit node token` makes a token for one"));

  for (const node of fleet.nodes)
    for (const [digest, count] of Object.entries(node.kernels))
      counts[digest] = (counts[digest] || 0) + count;

  const colours = colourKernels(Object.keys(releases), Object.keys(counts));

  return card(["The fleet: ", to.link(show.counted(fleet.nodes.length, "node"), "nodes")],
              fleet.sandboxes ? hosts(fleet, colours)
                              : [shareBar(counts, colours), nodeGrid({nodes: fleet.nodes, colours, releases})],
              keys(fleet, counts, colours));
}
