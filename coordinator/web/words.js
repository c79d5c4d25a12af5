/* What Refit's words mean, and the colour of each. docs/triage.md has the rules behind them. */

export const VERDICTS = {
  affected: "The bug's code is in this kernel.",
  review: "The evidence does not decide it, so it counts as open until a person does.",
  fixed: "This version, or a patch in this build, has the fix.",
  "not-built": "This kernel's configuration leaves the code out.",
  "never-affected": "This version never had the bug.",
  rejected: "Whoever assigned the CVE has withdrawn it.",
};

export const PRIORITIES = {
  exploited: "It is known to be used in attacks.",
  escalation: "It may let a program take over the kernel.",
  routine: "Nothing suggests that it gives control of the kernel.",
};

export const REMEDIES = {update: "an update fixes it", branch: "only a newer branch", none: "no fix yet"};

export const MEANINGS = {...PRIORITIES, overdue: "It has been open for longer than your deadline allows.", ...VERDICTS};

const TONES = {
  good: "online running healthy done closed active fixed kvm allowed held carried",
  warn: "escalation review open paused rolling-back rolled-back aborted emulation cordoned drained audited contained " +
        "freezing unfinished cold waiting",
  bad: "exploited affected silent failed unhealthy halted revoked unreadable unusable denied overdue frozen quarantined " +
       "not-answering old-key-works lost urgent",
};

export const toneOf = word => Object.keys(TONES).find(tone => TONES[tone].split(" ").includes(word)) || "quiet";
