/* Incidents, alarms, secrets, and what the filters refused. */
import {gather, get} from "./api.js";
import {badge, bar, card, link, note, table} from "./dom.js";
import * as show from "./format.js";

const ROWS = 50;

const more = (list, command) => list.next && note(`These are the first ${ROWS}. "${command}" lists them all.`);

const incidentTable = incidents => table([
  ["Incident", row => link(`${row.drill ? "Drill" : "Incident"} ${row.id}`, `incidents/${row.id}`)],
  ["State", row => badge(row.state)],
  ["Opened", row => show.time(row.opened)],
  ["In quarantine", row => show.number(row.quarantined)],
  ["Title and resolution", row => [row.title, row.resolution && note(row.resolution)], "prose"],
], incidents, "There has been no incident, and no drill. `refit drill` holds one.");

const alarmTable = alarms => table([
  ["Last", alarm => show.time(alarm.last)],
  ["Kind", alarm => [badge(alarm.kind), alarm.drill && badge("drill")]],
  ["About", alarm => alarm.subject],
  ["Times", alarm => show.number(alarm.count)],
  ["Detail", alarm => alarm.detail, "prose"],
], alarms, "No alarm was raised.");

const secretTable = secrets => table([
  ["Secret", secret => secret.name],
  ["State", secret => [badge(secret.state), secret.unrevoked_keys > 0 && badge("old-key-works")]],
  ["Version", secret => secret.version],
  ["Changed", secret => show.time(secret.changed)],
  ["Sandboxes", secret => show.number(secret.sandboxes)],
  ["Nodes confirmed", ({nodes}) => [`${nodes.confirmed} of ${nodes.total}`, bar(nodes.confirmed, nodes.total)]],
  ["To 100%", ({nodes}) => show.duration(nodes.seconds_to_percent["100"])],
  ["Waiting for", ({nodes}) => nodes.missing.map(({node, silent}) => node + (silent ? " (silent)" : "")).join(", "), "prose"],
], secrets, "There is no secret. `refit secret set` stores one.");

const denialTable = denials => table([
  ["Last", denial => show.time(denial.last)],
  ["Sandbox", denial => denial.sandbox],
  ["Times", denial => show.number(denial.count)],
  ["Asked for", denial => denial.host + (denial.port === null ? "" : `:${denial.port}`), "prose"],
  ["Why", denial => denial.rule, "prose"],
], denials, "No denial has been reported.");

export const security = {
  title: "Security",
  filters: {sandbox: {label: "Sandbox", type: "text"}},

  load: ({sandbox}) => gather({
    incidents: !sandbox && get("incidents", {limit: ROWS}),
    alarms: get("alarms", {sandbox, limit: ROWS}),
    secrets: !sandbox && get("secrets", {limit: ROWS}),
    traffic: get("traffic", {sandbox, outcome: "denied", limit: ROWS}),
  }),

  render: ({incidents, alarms, secrets, traffic}) => [
    incidents && card("Incidents and drills", incidentTable(incidents.incidents), more(incidents, "refit incident list")),
    card("Alarms", alarmTable(alarms.alarms), more(alarms, "refit alarms")),
    secrets && card("Secrets and their rotation", secretTable(secrets.secrets), more(secrets, "refit secret list")),
    card("Denied connections", denialTable(traffic.decisions), more(traffic, "refit policy log")),
  ],
};
