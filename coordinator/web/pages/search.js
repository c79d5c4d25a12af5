/* What the search box finds. */
import {encode, get} from "../api.js";
import * as show from "../format.js";
import * as to from "../links.js";
import {PAGE_SIZE, nextOffset, offsetOf, pager} from "../paging.js";
import {card, empty, joined, note, notices, prose, table} from "../parts.js";

const SOME = 8, KERNELS_SHOWN = 4;

const NOUNS = {
  sandboxes: ["sandbox", "sandboxes"], nodes: ["node"], kernels: ["kernel"], tenants: ["tenant"], secrets: ["secret"],
  rollouts: ["rollout"], incidents: ["incident"], cves: ["CVE"],
};

function openOn({open_on: kernels}) {
  const older = kernels.length - KERNELS_SHOWN;

  if (kernels.length === 0)
    return "no published kernel";
  return [joined(kernels.slice(-KERNELS_SHOWN).reverse().map(to.kernel)), older > 0 && ` and ${older} more`];
}

/* The list of sandboxes can go through any number of them, and filter them further. */
function more({kind, total, matches}, query) {
  const words = `All ${show.number(total)}`;

  if (query.kind)
    return pager("search", query, nextOffset(query, total));
  return total > matches.length && note(kind === "sandboxes" ? to.sandboxes(total, {search: query.text}, words)
                                                             : to.link(words, "search", {...query, kind}));
}

const groupCard = (group, query) => card(show.counted(group.total, ...NOUNS[group.kind]), table([
  ["Name", match => to.link(match.name, `${group.kind}/${encode(group.kind === "kernels" ? show.digest(match.id) : match.id)}`),
   "name"],
  ...group.kind === "cves" ? [["Open on", openOn, "name"]] : [],
  ["About", match => group.kind === "kernels" ? prose(match.detail) : match.detail, "prose"],
], group.matches, "there is no such page"), more(group, query));

export const search = {
  title: "Search",
  refreshSeconds: 30,
  load: query => query.text &&
    get("search", {text: query.text, kind: query.kind, offset: offsetOf(query), limit: query.kind ? PAGE_SIZE : SOME}),

  render(found, query) {
    if (!found)
      return [empty("type an id, a part of a name or a title, or a source file")];

    const groups = found.groups.filter(group => group.total > 0);
    const isWhole = found.groups.every(group => group.total !== null);

    return [groups.map(group => groupCard(group, query)),
            groups.length === 0 && empty(isWhole ? "nothing matches" : "nothing matches, but no CVE could be searched"),
            notices(found.warnings)];
  },
};
