/* One incident or drill: what is held, what is rotated, and its timeline. */
import {gather, get} from "./api.js";
import {badge, bar, card, facts, note, table} from "./dom.js";
import {sandboxTable} from "./fleet.js";
import * as show from "./format.js";

const ROWS = 500;

/* A secret's last step is at its provider, so its bar stays short of full until the old key is revoked there. */
function partProgress(part) {
  const steps = part.total + (part.secret ? 1 : 0), done = part.done + (part.secret && part.state === "done" ? 1 : 0);

  return [`${done} of ${steps}`, bar(done, steps)];
}

function awaited(part) {
  const keys = [!part.revoked_upstream && (part.old_key_id || "with no id"), ...part.earlier_key_ids].filter(Boolean);

  return [part.problem || part.missing.map(({name}) => name).join(", "),
          part.secret && keys.length > 0 &&
            note(`The old key (${keys.join(", ")}) still works, until it is revoked at its provider.`)];
}

const rotationCard = rotation => card(
  [`Rotation ${rotation.id}, from ${show.time(rotation.started)} `, badge(rotation.done ? "done" : "unfinished")],
  table([
    ["Credential", part => part.secret ? `secret ${part.secret}` : part.kind],
    ["Done", partProgress],
    ["State", part => badge(part.state)],
    ["Replaced after", part => show.duration(part.seconds)],
    ["Waiting for", awaited, "prose"],
  ], rotation.parts, "Nothing was exposed."));

const wallCard = ({walls, seconds = {}}) => card("Walls", table([
  ["Wall", row => row.wall],
  ["Outcome", row => badge(row.held ? "held" : "failed")],
  ["After", row => show.duration(seconds[row.wall])],
  ["Finding", row => row.finding, "prose"],
], walls, "It did not get that far."));

export const incident = {
  title: id => `Incident ${id}`,

  async load(query, id) {
    const record = await get(`incidents/${encodeURIComponent(id)}`), filter = {incident: record.id, limit: ROWS};

    return gather({record, log: get("audit", filter), held: get("sandboxes", filter), list: get("rotations", filter)});
  },

  render: ({record, log, held, list}) => [
    card([record.title, " ", badge(record.state), record.drill && badge("drill")], facts([
      ["Opened", `${show.time(record.opened)} by ${record.author}`],
      ["Closed", record.closed && `${show.time(record.closed)}: ${record.resolution}`],
      ["Nodes quarantined", record.nodes.join(", ")],
      ["Secrets exposed", record.secrets.join(", ")],
    ])),
    record.result && Array.isArray(record.result.walls) && wallCard(record.result),
    record.quarantined > 0 && card(`In quarantine: ${show.number(record.quarantined)}`, sandboxTable(held.sandboxes, "")),
    list.rotations.map(rotationCard),
    card("Timeline", table([
      ["Time", entry => show.time(entry.time)],
      ["Who", entry => entry.actor],
      ["What", entry => entry.action],
      ["Subject and detail", entry => [entry.subject, entry.detail && note(entry.detail)], "prose"],
    ], log.entries, ""), log.entries.length === ROWS && note(`These are the first ${ROWS}. "refit incident show" has all.`)),
  ],
};
