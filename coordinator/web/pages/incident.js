/* One incident or drill: what is held, what is rotated, and its timeline. */
import {encode, gather, get} from "../api.js";
import * as show from "../format.js";
import * as to from "../links.js";
import {PAGE_SIZE, cursorOf, pager} from "../paging.js";
import {badge, bar, card, facts, joined, note, sentence, table, when} from "../parts.js";
import {loadSome, someSandboxes} from "./sandboxes.js";

/* A secret's last step is at its provider, so its bar stays short of full until the old key is revoked there. */
function partProgress(part) {
  const steps = part.total + (part.secret ? 1 : 0), done = part.done + (part.secret && part.state === "done" ? 1 : 0);

  return [`${show.number(done)} of ${show.number(steps)}`, bar(done, steps)];
}

function awaited(part) {
  const keys = [!part.revoked_upstream && (part.old_key_id || "with no id"), ...part.earlier_key_ids].filter(Boolean);

  return [sentence(part.problem) || joined(part.missing.map(({name}) => part.kind === "api-tokens" ? name : to.node(name))),
          part.secret && keys.length > 0 &&
            note(`The old key (${keys.join(", ")}) still works, until it is revoked at its provider.`)];
}

const rotationCard = rotation => card(
  [`Rotation ${rotation.id}, from `, when(rotation.started), " ", badge(rotation.done ? "done" : "unfinished")],
  table([
    ["Credential", part => part.secret ? ["secret ", to.secret(part.secret)] : part.kind, "name"],
    ["Done", partProgress],
    ["State", part => badge(part.state)],
    ["Replaced after", part => show.duration(part.seconds)],
    ["Waiting for", awaited, "prose"],
  ], rotation.parts, "nothing was exposed"));

const wallCard = ({walls, seconds = {}}) => card("Walls", table([
  ["Wall", row => String(row.wall)],
  ["Outcome", row => badge(row.held ? "held" : "failed")],
  ["After", row => show.duration(seconds[row.wall])],
  ["Finding", row => String(row.finding), "prose"],
], walls, "it did not get that far"));

/* One more entry than a page was asked for, to show whether there is another page. */
const timeline = ({entries}, query, id) => card("Timeline, the newest first", table([
  ["Time", entry => when(entry.time)],
  ["Who", entry => entry.actor, "name"],
  ["What", entry => entry.action, "name"],
  ["Subject and detail", entry => [to.subject(entry.subject), entry.detail && note(entry.detail)], "prose"],
], entries.slice(0, PAGE_SIZE), "it has no entry"),
pager(`incidents/${id}`, query, entries.length > PAGE_SIZE && entries[PAGE_SIZE - 1].id));

export const incident = {
  title: (id, data) => `${data && data.record.drill ? "Drill" : "Incident"} ${data ? data.record.id : id}`,
  section: "security",

  async load(query, id) {
    const record = await get(`incidents/${encode(id)}`), filter = {incident: record.id};

    return gather({record, held: record.quarantined > 0 && loadSome(filter), list: get("rotations", filter),
                   log: get("audit", {...filter, newest_first: true, before: cursorOf(query), limit: PAGE_SIZE + 1})});
  },

  render: ({record, log, held, list}, query) => [
    card([record.title, " ", badge(record.state), record.drill && badge("drill")], facts([
      ["Opened", [when(record.opened), ` by ${record.author}`]],
      ["Closed", record.closed && [when(record.closed), `: ${record.resolution}`]],
      ["Nodes quarantined", joined(record.nodes.map(to.node))],
      ["Secrets exposed", joined(record.secrets.map(to.secret))],
    ])),
    record.result && Array.isArray(record.result.walls) && wallCard(record.result),
    held && someSandboxes("In quarantine", held),
    list.rotations.map(rotationCard),
    timeline(log, query, record.id),
  ],
};
