/* What to do next, with the command for each step. */
import {h} from "./dom.js";
import * as show from "./format.js";
import * as to from "./links.js";
import {badge, command, note, prose} from "./parts.js";

const openCves = (step, query) => to.link(show.counted(step.cves, "CVE"), "cves", query);

function aboutUpdate(step, scope, verb, filter) {
  const where = {...scope, channel: step.subject};

  return [verb, openCves(step, {...where, remedy: "update", [filter]: step.kernel && show.digest(step.kernel.digest)}), ". ",
          to.sandboxes(step.sandboxes, {...where, exposed_to: "update"}, show.sandboxes(step.sandboxes)),
          step.sandboxes === 1 ? " lacks an update." : " lack an update."];
}

const aboutRollout = (step, scope) =>
  aboutUpdate(step, scope, [to.kernel(step.kernel), " is published, and closes "], "closed_on");

/* By the kind of step. */
const EVIDENCE = {
  "roll-out": aboutRollout,
  rolling: aboutRollout,
  build: (step, scope) => aboutUpdate(step, scope, "Upstream has fixes, which no published kernel has, for ", "open_on"),
  branch: (step, scope) => ["Only a newer branch fixes ", openCves(step, {...scope, remedy: "branch"}), "."],
  wait: (step, scope) => ["No release fixes ", openCves(step, {...scope, remedy: "none"}), "."],
  contain: step => ["See ", to.cve(step.subject), "."],
  incident: step => ["See ", to.incident(step.subject), "."],
  "revoke-key": step => ["They work until then. See ", to.secret(step.subject), "."],
  "silent-nodes": () => ["See ", to.link("the silent nodes", "nodes", {state: "silent"}), "."],
};

/* A step is as /v1/next-steps gives it, or {summary, evidence, command}. */
export function stepList(steps, scope = {}) {
  const explain = step => step.evidence || (EVIDENCE[step.kind] && EVIDENCE[step.kind](step, scope));

  return h("ol.steps", steps.map(step => h("li",
    h("div", h("p.summary", step.urgent && badge("urgent"), prose(step.summary)), note(explain(step))),
    step.command && command(step.command))));
}
