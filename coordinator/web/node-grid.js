/* A large fleet on a canvas: a square for each node, filled by the shares of its sandboxes' kernels. */
import {colour} from "./colours.js";
import {drawing, h} from "./dom.js";
import * as show from "./format.js";
import {address} from "./links.js";

const HEIGHT = 400, SIDE_MIN = 4, SIDE_MAX = 40, BANDS_SIDE_MIN = 10, TINT_MIN = 0.25;
const HINT = "Each square is a node, in the colours of its sandboxes. Point at one, or use the arrow keys.";

export const isDoubted = node => node.state === "silent" || node.service === "quarantined";

function describe(node, releases) {
  const counts = Object.entries(node.kernels).map(([digest, count]) => `${show.number(count)} on ${releases[digest]}`);

  return `${node.name}, ${node.state}, ${node.service}: ` +
         ([...counts, node.resting > 0 && `${show.number(node.resting)} not running`,
           node.changing > 0 && `${show.number(node.changing)} changing`].filter(Boolean).join(", ") || "no sandboxes");
}

/* The newest kernel rises from the bottom. Any share gets a pixel, so that one straggler still shows. */
function fillInBands(context, shares, {x, y, side}) {
  let top = 0;

  for (const {shade, part} of shares) {
    context.fillStyle = shade;
    context.fillRect(x, y + Math.min(top, side - 1), side, Math.max(1, side - top));
    top += Math.max(1, Math.round(side * part));
  }
}

/* Bands of a few pixels would only shimmer. Here a straggler tints the whole square. */
function fillWithBlend(context, shares, {x, y, side}) {
  let covered = 0;

  for (const {shade, part} of [...shares].reverse()) {
    covered += part;
    context.globalAlpha = Math.max(TINT_MIN, part / covered);
    context.fillStyle = shade;
    context.fillRect(x, y, side, side);
  }
  context.globalAlpha = 1;
}

function drawNode(context, node, square, shades, kernels) {
  const counts = [...kernels.map(digest => [digest, node.kernels[digest]]), ["resting", node.resting]].filter(([, n]) => n > 0);
  const total = counts.reduce((sum, [, count]) => sum + count, 0), {x, y, side} = square;
  const shares = isDoubted(node) || total === 0 ? [{shade: isDoubted(node) ? shades.bad : shades.well, part: 1}]
                                                : counts.map(([key, count]) => ({shade: shades[key], part: count / total}));

  (side < BANDS_SIDE_MIN ? fillWithBlend : fillInBands)(context, shares, square);

  context.fillStyle = context.strokeStyle = shades.text;
  if (node.service !== "in-service")
    context.strokeRect(x + 0.5, y + 0.5, side - 1, side - 1);
  if (node.changing > 0)
    context.fillRect(x + Math.round(side * 0.35), y + Math.round(side * 0.35), Math.ceil(side * 0.3), Math.ceil(side * 0.3));
}

function draw(grid) {
  const {nodes, colours, releases} = grid.plan, [canvas, caption] = grid.children, width = grid.clientWidth;
  const pitch = Math.max(SIDE_MIN, Math.min(SIDE_MAX, Math.floor(Math.sqrt(width * HEIGHT / nodes.length))));
  const columns = Math.max(1, Math.floor(width / pitch)), context = canvas.getContext("2d");
  const place = i => ({x: i % columns * pitch, y: Math.floor(i / columns) * pitch, side: pitch - (pitch > 12 ? 2 : 1)});
  const names = {...colours, bad: "bad", well: "well", text: "text", resting: "resting"};
  const shades = Object.fromEntries(Object.entries(names).map(([key, name]) => [key, colour(name)]));
  const oldestFirst = Object.keys(releases).filter(digest => colours[digest]), chosen = nodes[grid.chosen];

  Object.assign(grid, {pitch, columns});
  canvas.width = width * devicePixelRatio;
  canvas.height = Math.ceil(nodes.length / columns) * pitch * devicePixelRatio;
  context.scale(devicePixelRatio, devicePixelRatio);
  nodes.forEach((node, i) => drawNode(context, node, place(i), shades, oldestFirst));

  caption.textContent = chosen ? describe(chosen, releases) : HINT;
  if (chosen) {
    const {x, y, side} = place(grid.chosen);

    context.lineWidth = 2;
    context.strokeRect(x - 1, y - 1, side + 2, side + 2);
  }
}

function choose(grid, index) {
  if (index !== grid.chosen && grid.plan.nodes[index]) {
    grid.chosen = index;
    draw(grid);
  }
}

function open(grid) {
  if (grid.plan.nodes[grid.chosen])
    location.hash = address(`nodes/${grid.plan.nodes[grid.chosen].name}`);
}

function onKey(grid, event) {
  const step = {ArrowLeft: -1, ArrowRight: 1, ArrowUp: -grid.columns, ArrowDown: grid.columns}[event.key];

  if (event.key === "Enter")
    open(grid);
  if (step) {
    event.preventDefault();
    choose(grid, grid.chosen === undefined ? 0 : grid.chosen + step);
  }
}

/* The plan is {nodes, colours, releases}. The last two go by a kernel's short digest, and the last is in order of age. */
export function nodeGrid(plan) {
  const canvas = h("canvas.map", {tabindex: 0, role: "application", "aria-label": "The nodes, coloured by kernel"});
  const grid = drawing(h("div", canvas, h("p.quiet", {"aria-live": "polite"})), draw, plan);
  const point = ({offsetX, offsetY}) => choose(
    grid, Math.floor(offsetY / grid.pitch) * grid.columns + Math.min(grid.columns - 1, Math.floor(offsetX / grid.pitch)));

  canvas.addEventListener("pointermove", point);
  canvas.addEventListener("pointerdown", point);
  canvas.addEventListener("click", () => open(grid));
  canvas.addEventListener("keydown", event => onKey(grid, event));
  return grid;
}
