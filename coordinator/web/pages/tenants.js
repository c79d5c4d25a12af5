/* The fleet's customers. */
import {attempt, encode, gather, get} from "../api.js";
import {h} from "../dom.js";
import {headline} from "../figures.js";
import * as show from "../format.js";
import * as to from "../links.js";
import {listPage} from "../paging.js";
import {bar, bars, card, facts, joined, notices, table, when} from "../parts.js";
import {spending} from "./sandbox.js";
import {loadSome, someSandboxes} from "./sandboxes.js";

const YEAR_MS = 365 * 86400000;

const QUOTAS = {
  sandboxes: ["Sandboxes", show.number], cpus: ["CPUs", show.number], memory_mib: ["Memory", show.mib],
  disk_mib: ["Disk", show.mib], images_mib: ["Images", show.mib], commands: ["Commands", show.number],
  connections: ["Connections", show.number],
};

function ofQuota({name, used, quota}, key) {
  const [, format] = QUOTAS[key], words = `${format(used[key])} of ${format(quota[key])}`;

  return key === "sandboxes" ? to.sandboxes(used[key], {tenant: name}, words) : words;
}

const quotaColumn = key => [QUOTAS[key][0], row => [ofQuota(row, key), bar(row.used[key], row.quota[key])]];

const tenantTable = (rows, ifEmpty) => table([
  ["Tenant", row => to.tenant(row.name), "name"],
  ...["sandboxes", "memory_mib", "disk_mib", "commands"].map(quotaColumn),
  ["Spent", ({spent, budget}) => show.money(spent.money) + (budget.money === null ? "" : ` of ${show.money(budget.money)}`)],
], rows, ifEmpty);

export const tenants = listPage({
  title: "Tenants", path: "tenants", nouns: ["tenant"], tabulate: tenantTable,
  ifEmpty: "there is no tenant. `refit tenant set` makes one",
});

const usageTable = (rows, id) => table([
  ["Month (UTC)", row => row.period],
  ["Sandbox-hours", row => show.number(row.sandbox_hours)],
  ["CPU-hours", row => show.number(row.cpu_hours)],
  ["Memory, GiB-hours", row => show.number(row.memory_gib_hours)],
  ["Sent", row => show.size(row.bytes_sent)],
  ["Received", row => show.size(row.bytes_received)],
  ["Money", row => (row.money_estimated ? "about " : "") + show.money(row.money)],
], rows.filter(row => row.tenant_id === id).reverse(), "it has used nothing");

export const tenant = {
  title: id => `Tenant ${id}`,

  load: (query, id) => gather({
    record: get(`tenants/${encode(id)}`),
    latency: attempt("latency", {tenant: id, limit: "0", groups: "false"}),
    own: loadSome({tenant: id}),
    usage: get("usage", {tenant: id, by: "month", from: `${new Date(Date.now() - YEAR_MS).toISOString().slice(0, 7)}-01`}),
  }),

  render: ({record, latency, own, usage}) => [
    latency.refusal ? notices([latency.refusal]) : headline(latency, {tenant: record.name}),
    h("div.row",
      card("Used, against its quota", bars(Object.entries(QUOTAS).map(
        ([key, [label]]) => [label, record.used[key], ofQuota(record, key), record.quota[key]]))),
      h("div.column", spending(record), card("It was given", facts([
        ["Secrets", joined(record.secrets.map(to.secret))],
        ["Policies", record.policies.join(", ")],
        ["Images", record.images.join(", ")],
        ["Tokens", record.tokens],
        ["Since", when(record.created)],
      ])))),
    someSandboxes("It owns", own),
    card("Use by month", usageTable(usage.usage, record.id)),
  ],
};
