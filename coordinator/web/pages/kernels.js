/* The published kernels, and the channels that follow them. */
import {attempt, encode, gather, get} from "../api.js";
import {h} from "../dom.js";
import * as show from "../format.js";
import * as to from "../links.js";
import {badge, card, empty, facts, joined, notices, table, tile, when} from "../parts.js";
import {REMEDIES} from "../words.js";
import {rolloutTable} from "./rollouts.js";
import {loadSome, someSandboxes} from "./sandboxes.js";
import {funnel} from "./triage.js";

const marks = kernel => [kernel.revoked && badge("revoked"), kernel.failed_in_rollout && badge("failed"),
                         kernel.overdue_cves > 0 && badge("overdue")];

const sandboxesOn = kernel => to.sandboxes(kernel.sandboxes, {may_run: show.digest(kernel.digest)});

export const kernels = {
  title: "Kernels",
  load: () => gather({channels: get("channels"), list: get("kernels", {limit: 10000})}),

  render: ({channels, list}) => [
    card("Channels", table([
      ["Channel", channel => to.channel(channel.name), "name"],
      ["Kernel", channel => to.kernel(channel.kernel)],
      ["Moving to", channel => channel.target && [to.kernel(channel.target), " by ", to.rollout(channel.rollout)]],
      ["Exposure", channel => to.link("Open CVEs", "cves", {channel: channel.name})],
    ], channels.channels)),
    card(show.counted(list.kernels.length, "published kernel"), table([
      ["Kernel", kernel => [to.kernel(kernel), " ", marks(kernel)]],
      ["Digest", kernel => h("code", show.digest(kernel.digest))],
      ["Channels", kernel => joined(kernel.current_on.map(to.channel)), "name"],
      ["Sandboxes", sandboxesOn],
      ["Published", kernel => when(kernel.published)],
    ], [...list.kernels].reverse(), "no kernel was published. `refit kernel publish` does that")),
  ],
};

function openTiles(verdicts, subject) {
  return Object.entries(REMEDIES).map(([remedy, words]) => {
    const count = verdicts.refusal ? null : verdicts.open_by_remedy[remedy];

    return tile(`Open: ${words}`,
                count === null ? "Not known" : to.link(show.counted(count, "known CVE"), "triage", {...subject, remedy}),
                null, count === null || (remedy === "update" && count > 0) ? "warn" : "");
  });
}

export const kernel = {
  title: (id, data) => data ? `Linux ${data.record.release}` : "Kernel",

  async load(query, id) {
    const record = await get(`kernels/${encode(id)}`);

    return gather({record, verdicts: attempt(`kernels/${record.digest}/triage`, {summary: true}),
                   running: loadSome({may_run: show.digest(record.digest)}), list: get("rollouts", {newest_first: true})});
  },

  render({record, verdicts, running, list}) {
    const subject = {kernel: show.digest(record.digest)};
    const concerns = ({from, to: target}) => [from, target].some(each => each && each.digest === record.digest);

    return [
      h("div.tiles", tile("Sandboxes", sandboxesOn(record), marks(record)), openTiles(verdicts, subject)),
      h("div.row",
        card("What applies to it", verdicts.refusal ? empty(verdicts.refusal) : funnel(verdicts, subject)),
        card("The build", facts([
          ["Current on", joined(record.current_on.map(to.channel))],
          ["Revoked", record.revoked && [when(record.revoked), " ", record.revocation_reason]],
          ["Found bad by", to.rollout(record.failed_in_rollout)],
          ["Past their deadline", record.overdue_cves > 0 &&
            to.link(show.counted(record.overdue_cves, "CVE"), "cves", {only: "overdue", open_on: subject.kernel})],
          ["Digest", h("code", record.digest)],
          ["Source", record.source_version],
          ["Signed by", h("code", record.signer)],
          ["Built", when(record.built)],
          ["Published", when(record.published)],
        ]))),
      notices(verdicts.warnings || []),
      someSandboxes("On it now", running),
      card("Rollouts to it and from it", rolloutTable(list.rollouts.filter(concerns), "there has been none")),
    ];
  },
};
