#include "coordinator/fleet/detection.h"

#include "coordinator/fleet/notices.h"
#include "coordinator/journal/alarms.h"
#include "lib/base/text.h"

static SandboxSigns *ensure_signs(Sandbox *sandbox) {
    if (!sandbox->signs)
        sandbox->signs = new0(SandboxSigns);
    return sandbox->signs;
}

static void take_counter(Fleet *fleet, Sandbox *sandbox, uint32_t *known, uint64_t reported, AlarmKind kind,
                         const char *detail, usec_t now) {
    uint32_t before = *known;

    *known = (uint32_t)MIN(reported, UINT32_MAX);
    if (*known > before)
        alarm_raise_on_sandbox(fleet, kind, sandbox, *known - before, detail, now);
}

static bool has_risen(uint32_t *known, uint64_t reported) {
    return TAKE_VALUE(*known, (uint32_t)MIN(reported, UINT32_MAX)) < MIN(reported, UINT32_MAX);
}

void detect_in_report(Fleet *fleet, Sandbox *sandbox, const SandboxReport *report, usec_t now) {
    const Sandbox *owner = map_get(&fleet->sandboxes, report->foreign_owner);
    _cleanup_free_ char *foreign = NULL;
    SandboxSigns *signs;

    if (!sandbox->signs && report->foreign_tokens == 0 && report->decoy_uses == 0 && report->filter_kills == 0 &&
        report->oom_kills == 0 && report->budgets_spent == 0)
        return;

    signs = ensure_signs(sandbox);
    if (report->foreign_tokens > signs->foreign_tokens)
        foreign = xasprintf("it used a token that names %s%s", owner ? "sandbox " : "a sandbox that is gone",
                            owner ? owner->name : "");

    take_counter(fleet, sandbox, &signs->foreign_tokens, report->foreign_tokens, ALARM_FOREIGN_TOKEN, foreign, now);
    take_counter(fleet, sandbox, &signs->decoy_uses, report->decoy_uses, ALARM_DECOY_USED,
                 "it sent its decoy credential to a server", now);
    take_counter(fleet, sandbox, &signs->filter_kills, report->filter_kills, ALARM_VMM_KILLED,
                 "its VMM made a forbidden system call, and was killed", now);

    if (has_risen(&signs->oom_kills, report->oom_kills))
        notice_add(fleet, sandbox, EVENT_OUT_OF_MEMORY, "its memory ran out, and its kernel killed a process", now);
    if (has_risen(&signs->budgets_spent, report->budgets_spent))
        notice_add(fleet, sandbox, EVENT_BUDGET_SPENT, "a request was refused, because a budget has too little left",
                   now);
}

/* Denials that added up while the coordinator was away count as if they had come evenly. */
static void count_denials(Fleet *fleet, Sandbox *sandbox, uint64_t count, usec_t span, usec_t now) {
    SandboxSigns *signs = ensure_signs(sandbox);
    uint64_t before;

    if (now - signs->denials_usec > BURST_WINDOW_USEC) {
        signs->denials_usec = now;
        signs->denials = 0;
    }

    before = signs->denials;
    signs->denials = (uint32_t)MIN(before + count / MAX(span / BURST_WINDOW_USEC, 1), UINT32_MAX);
    if (before < fleet->denial_burst && signs->denials >= fleet->denial_burst) {
        _cleanup_free_ char *detail =
            xasprintf("%" PRIu32 " of its lookups and connections were denied within a minute", signs->denials);

        alarm_raise_on_sandbox(fleet, ALARM_DENIAL_BURST, sandbox, 1, detail, now);
    }
}

void detect_in_traffic(Fleet *fleet, Sandbox *sandbox, const Traffic *traffic, usec_t now) {
    uint64_t denials = 0;

    for (size_t i = 0; i < traffic->n_lines; i++) {
        const TrafficLine *line = traffic->lines[i];
        uint64_t count = MIN(line->count, UINT32_MAX);

        denials += line->outcome == OUTCOME_DENIED ? count : 0;
        if (streq(line->rule, DECOY_RULE))
            alarm_raise_on_sandbox(fleet, ALARM_DECOY_USED, sandbox, count,
                                   "it looked up the host of its decoy credential", now);
    }
    if (denials > 0)
        count_denials(fleet, sandbox, denials, traffic->span_usec, now);
}

bool sandbox_mark_suspect(Sandbox *sandbox, const Incident *incident) {
    SandboxSigns *signs = ensure_signs(sandbox);

    if (signs->noted_incident == incident->id)
        return false;

    signs->noted_incident = (uint32_t)incident->id;
    return true;
}
