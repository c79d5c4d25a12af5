/* Links to the pages. Each takes null, for a thing that a record lacks. */
import {encode, withQuery} from "./api.js";
import {h} from "./dom.js";
import * as show from "./format.js";

export const address = (path, query) => withQuery(`#/${path}`, query);
export const link = (words, path, query) => h("a", {href: address(path, query)}, words);

const named = list => name => name && link(name, `${list}/${encode(name)}`);
const numbered = (list, noun) => id => id && link(`${noun} ${id}`, `${list}/${id}`);

export const sandbox = named("sandboxes");
export const node = named("nodes");
export const tenant = named("tenants");
export const secret = named("secrets");
export const rollout = numbered("rollouts", "Rollout");
export const incident = numbered("incidents", "Incident");
export const cve = (id, query) => id && link(id, `cves/${encode(id)}`, query);
export const channel = name => name && link(name, "sandboxes", {channel: name});
export const kernel = name => name ? link(name.release, `kernels/${show.digest(name.digest)}`) : show.UNKNOWN;

/* A count that opens the sandboxes which it counts. */
export const sandboxes = (count, query, words = show.number(count)) => link(words, "sandboxes", query);

/* The audit log and the alarms name their subjects as in "sandbox web" or "rollout 3". */
export function subject(text) {
  const [, noun, name] = /^(sandbox|node|tenant|secret|rollout) ([\w.@-]+)$/.exec(text || "") || [];
  const list = noun === "sandbox" ? "sandboxes" : `${noun}s`;

  return noun ? link(text, `${list}/${encode(name)}`) : /^CVE-\d+-\d+$/.test(text) ? cve(text) : text;
}
