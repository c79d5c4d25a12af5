/* Which page an address names.
 *
 * A page is {title, section, filters, refreshSeconds, load(query, id), render(data, query, id)}. Its title may be a
 * function of the id, and of the data once that has come. `section` is its place in the menu, if that is not its own. */
import {cve} from "./pages/cve.js";
import {cves} from "./pages/cves.js";
import {incident} from "./pages/incident.js";
import {kernel, kernels} from "./pages/kernels.js";
import {latency} from "./pages/latency.js";
import {node, nodes} from "./pages/nodes.js";
import {overview} from "./pages/overview.js";
import {rollout, rollouts} from "./pages/rollouts.js";
import {sandbox} from "./pages/sandbox.js";
import {sandboxes} from "./pages/sandboxes.js";
import {search} from "./pages/search.js";
import {secret} from "./pages/secret.js";
import {alarms, denials, incidents, secrets, security} from "./pages/security.js";
import {tenant, tenants} from "./pages/tenants.js";
import {triage} from "./pages/triage.js";
import {empty} from "./parts.js";

export const MENU = {"": overview, cves, triage, latency, kernels, rollouts, nodes, sandboxes, tenants, security};

const LISTS = {...MENU, search, incidents, alarms, secrets, denials};
const DETAILS = {cves: cve, kernels: kernel, rollouts: rollout, nodes: node, sandboxes: sandbox, tenants: tenant,
                 secrets: secret, incidents: incident};
const MISSING = {title: "Not found", load: () => null, render: () => [empty("there is no such page")]};

export function readAddress() {
  const [, path, parameters] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash);
  const [name, id] = path.split("/"), pages = id ? DETAILS : LISTS;
  const page = Object.keys(pages).includes(name) ? pages[name] : MISSING;

  return {
    path, page,
    id: id && new URLSearchParams(`id=${id.replace(/\+/g, "%2B")}`).get("id"),
    section: page.section || name,
    query: Object.fromEntries(new URLSearchParams(parameters)),
  };
}
