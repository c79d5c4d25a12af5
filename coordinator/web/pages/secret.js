/* One secret: who has it, and how far its last change has got. */
import {encode, gather, get} from "../api.js";
import {h} from "../dom.js";
import * as show from "../format.js";
import * as to from "../links.js";
import {bar, card, facts, joined, tile, when} from "../parts.js";
import {stepList} from "../steps.js";
import {loadSome, someSandboxes} from "./sandboxes.js";
import {awaitedNodes, incidentTable, secretState} from "./security.js";

const revocation = ({name, old_key_id: id, unrevoked_keys: count}) => ({
  summary: `Revoke ${show.counted(count, "earlier key")} at the provider, and then say so.`,
  evidence: `${id ? `The last was ${id}. ` : ""}A key works until it is revoked there.`,
  command: `refit secret confirm ${name}`,
});

export const secret = {
  title: id => `Secret ${id}`,
  section: "security",

  load: (query, id) =>
    gather({record: get(`secrets/${encode(id)}`), users: loadSome({secret: id}), list: get("incidents", {drill: "false"})}),

  render: ({record, users, list}) => [
    record.unrevoked_keys > 0 && card("What to do", stepList([revocation(record)])),
    h("div.tiles",
      tile("Version", record.version, secretState(record)),
      tile("Nodes that have it", `${show.number(record.nodes.confirmed)} of ${show.number(record.nodes.total)}`,
           bar(record.nodes.confirmed, record.nodes.total), record.nodes.confirmed < record.nodes.total ? "warn" : ""),
      tile("Time to the last node", show.duration(record.nodes.seconds_to_percent["100"]), ["From ", when(record.changed)])),
    card("About it", facts([
      ["Waiting for", awaitedNodes(record)],
      ["Hosts", record.hosts.join(", ")],
      ["Variable", h("code", record.variable)],
      ["Key id", record.key_id],
      ["Tenants", joined(record.tenants.map(to.tenant))],
      ["Priced models", Object.keys(record.prices || {}).join(", ")],
      ["Last changed by", record.author],
    ])),
    someSandboxes("Given to", users),
    card("Incidents that exposed it", incidentTable(list.incidents.filter(each => each.secrets.includes(record.name)), "none")),
  ],
};
