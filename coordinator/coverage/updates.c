#include "coordinator/coverage/updates.h"

void cve_tally_add(CveTally *tally, const Fix *fix) {
    tally->count++;
    tally->is_urgent |= fix->is_overdue || fix->priority == PRIORITY_EXPLOITED;
}

static bool is_older(const Judgements *a, const Judgements *b) {
    int order = kernel_version_compare(a->version, b->version);

    return order < 0 || (order == 0 && a->built_usec < b->built_usec);
}

/* Another profile would take away what the channel's workloads need, or give them more to attack. */
static const JudgedKernel *find_newest(const History *history, const Judgements *current, const Vector *barred) {
    const JudgedKernel *newest = NULL;

    ARRAY_FOREACH(kernel, history->kernels, history->kernel_count) {
        const Judgements *candidate = kernel->judgements;

        if (kernel_version_same_branch(candidate->version, current->version) &&
            candidate->profile == current->profile && !strings_contain(barred, kernel->kernel->digest) &&
            !is_older(candidate, newest ? newest->judgements : current))
            newest = kernel;
    }
    return newest;
}

static bool lacks_update(const JudgedKernel *kernel) {
    return kernel && kernel->judgements->open_by_remedy[REMEDY_UPDATE] > 0;
}

static uint64_t count_lacking(const History *history) {
    _cleanup_free_ uint64_t *counts = history_last_counts(history);
    uint64_t total = 0;

    ARRAY_FOREACH(past, history->cohorts, history->cohort_count) {
        bool lacks = lacks_update(past->running);

        VECTOR_FOREACH(const JudgedKernel, other, &past->others)
            lacks |= lacks_update(other);
        total += lacks ? counts[past - history->cohorts] : 0;
    }
    return total;
}

ChannelUpdate update_find(const Study *study, const Fixes *fixes, const JudgedKernel *current, const Vector *barred) {
    ChannelUpdate update = {
        .sandboxes = count_lacking(&study->history),
        .newest = find_newest(&study->history, current->judgements, barred),
    };
    const JudgedKernel *base = update.newest ? update.newest : current;

    ARRAY_FOREACH(fix, fixes->items, fixes->count) {
        const Judgement *judgement = &base->judgements->items[fix->cve->index];

        if (fix->state != FIX_OPEN || fix->remedy != REMEDY_UPDATE)
            continue;

        cve_tally_add(update.newest && !fix_is_open_on(fix, base) ? &update.closed : &update.left, fix);
        if (fix_is_open_on(fix, base) && judgement->remedy == REMEDY_UPDATE &&
            kernel_version_compare(judgement->remedy_release, update.release) > 0)
            update.release = judgement->remedy_release;
    }
    return update;
}
