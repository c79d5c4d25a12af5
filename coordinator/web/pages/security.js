/* Incidents, alarms, secrets, and what the filters refused: a little of each, and a list of its own for each. */
import {gather, get} from "../api.js";
import * as show from "../format.js";
import * as to from "../links.js";
import {listPage} from "../paging.js";
import {badge, bar, card, joined, note, sentence, table, when} from "../parts.js";
import {session} from "../session.js";

const ROWS = 10;

/* The first page of a list, with a link to its own page. */
export const some = (title, content, list, path, query) =>
  card(to.link(title, path, query), content, list.next && note(to.link("All of them", path, query)));

export const incidentTable = (rows, ifEmpty = "there has been no incident, and no drill. `refit drill` holds one") => table([
  ["Incident", row => to.link(`${row.drill ? "Drill" : "Incident"} ${row.id}`, `incidents/${row.id}`)],
  ["State", row => badge(row.state)],
  ["Opened", row => when(row.opened)],
  ["In quarantine", row => to.sandboxes(row.quarantined, {incident: row.id})],
  ["Title and resolution", row => [row.title, row.resolution && note(row.resolution)], "prose"],
], rows, ifEmpty);

export const alarmTable = (rows, ifEmpty = "no alarm was raised") => table([
  ["Last", alarm => when(alarm.last)],
  ["Kind", alarm => [badge(alarm.kind), alarm.drill && badge("drill")]],
  ["About", alarm => to.subject(alarm.subject), "name"],
  ["Times", alarm => show.number(alarm.count)],
  ["Detail", alarm => sentence(alarm.detail), "prose"],
], rows, ifEmpty);

export const secretState = secret => [badge(secret.state), secret.unrevoked_keys > 0 && badge("old-key-works")];
export const awaitedNodes = ({nodes}) => joined(nodes.missing.map(({node, silent}) => [to.node(node), silent && " (silent)"]));

const secretTable = (rows, ifEmpty = "there is no secret. `refit secret set` stores one") => table([
  ["Secret", secret => to.secret(secret.name), "name"],
  ["State", secretState],
  ["Version", secret => secret.version],
  ["Changed", secret => when(secret.changed)],
  ["Sandboxes", secret => to.sandboxes(secret.sandboxes, {secret: secret.name})],
  ["Nodes confirmed", ({nodes}) => [`${show.number(nodes.confirmed)} of ${show.number(nodes.total)}`,
                                    bar(nodes.confirmed, nodes.total)]],
  ["To 100%", ({nodes}) => show.duration(nodes.seconds_to_percent["100"])],
], rows, ifEmpty);

export const denialTable = (rows, ifEmpty = "no denial has been reported") => table([
  ["Last", denial => when(denial.last)],
  ["Sandbox", denial => to.sandbox(show.fullName({tenant: denial.tenant, name: denial.sandbox})), "name"],
  ["Times", denial => show.number(denial.count)],
  ["Asked for", denial => denial.host + (denial.port === null ? "" : `:${denial.port}`), "prose"],
  ["Why", denial => denial.rule, "prose"],
], rows, ifEmpty);

const tokenTable = rows => table([
  ["Token", token => token.name, "name"],
  ["Role", token => token.role],
  ["Tenant", token => to.tenant(token.tenant), "name"],
  ["Created", token => when(token.created)],
  ["Expires", token => token.expires ? when(token.expires) : "never"],
], rows);

const section = "security", bySandbox = {sandbox: {label: "Sandbox"}};

export const incidents = listPage({
  title: "Incidents and drills", section, path: "incidents", nouns: ["incident"], tabulate: incidentTable,
  filters: {state: {label: "State", choices: ["open", "closed"]},
            drill: {label: "Kind", choices: {"": "any", false: "incidents", true: "drills"}}},
});

export const alarms = listPage({
  title: "Alarms", section, path: "alarms", nouns: ["alarm"], tabulate: alarmTable,
  filters: {...bySandbox, node: {label: "Node"}},
});

export const secrets = listPage({title: "Secrets", section, path: "secrets", nouns: ["secret"], tabulate: secretTable});

export const denials = listPage({
  title: "Denied connections", section, path: "denials", route: "traffic", key: "decisions", fixed: {outcome: "denied"},
  nouns: ["denial"], tabulate: denialTable, filters: {...bySandbox, policy: {label: "Policy"}},
});

export const security = {
  title: "Security",

  load: () => gather({
    cases: get("incidents", {limit: ROWS}),
    raised: get("alarms", {limit: ROWS}),
    stored: get("secrets", {limit: ROWS}),
    traffic: get("traffic", {outcome: "denied", limit: ROWS}),
    tokens: session.role === "admin" && get("tokens", {limit: 10000}),
  }),

  render: ({cases, raised, stored, traffic, tokens}) => [
    some(incidents.title, incidentTable(cases.incidents), cases, "incidents"),
    some(alarms.title, alarmTable(raised.alarms), raised, "alarms"),
    some(secrets.title, secretTable(stored.secrets), stored, "secrets"),
    some(denials.title, denialTable(traffic.decisions), traffic, "denials"),
    tokens && card("API tokens", tokenTable(tokens.tokens)),
  ],
};
