#include "coordinator/coverage/census.h"

#include <math.h>

#include "lib/base/text.h"

/* What an entry costs, in time that it takes to earn. */
#define SHIFT_COST_USEC (10 * USEC_PER_MINUTE)
#define CHURN_COST_USEC USEC_PER_HOUR

/* Churn may use up only its part of the credit. */
#define CHURN_CREDIT_USEC (1000 * CHURN_COST_USEC)
#define CREDIT_USEC (CHURN_CREDIT_USEC + 2000 * SHIFT_COST_USEC)

/* A kernel's share of a channel has shifted once it differs by this much from the history's. */
#define SHIFT 0.01

#define MEMOS_MAX 4096

/* The sandboxes of a channel that may be on one kernel. */
typedef struct Share {
    const struct Share *whole; /* those on any; NULL if it is that itself */
    uint64_t count, recorded_count;
    char key[];
} Share;

typedef struct Memo {
    Cohort *cohort;
    char key[];
} Memo;

static Share *find_share(Census *census, const char *channel, const char *kernel, const Share *whole) {
    _cleanup_free_ char *key = xasprintf("%s %s", channel, kernel);
    Share *share = map_get(&census->shares, key);

    if (!share) {
        share = xcalloc(1, sizeof(Share) + strlen(key) + 1);
        share->whole = whole;
        memcpy(share->key, key, strlen(key) + 1);
        map_put(&census->shares, share->key, share);
    }
    return share;
}

static void index_cohort(Census *census, Cohort *cohort) {
    _cleanup_strings_ Vector kernels = list_split(cohort->other_kernels);
    const Share *whole = find_share(census, cohort->channel, "", NULL);

    if (!isempty(cohort->kernel))
        strings_add(&kernels, cohort->kernel);
    vector_push(&cohort->shares, whole);
    VECTOR_FOREACH(const char, kernel, &kernels)
        vector_push(&cohort->shares, find_share(census, cohort->channel, kernel, whole));

    cohort->key = cohort_make_key(cohort);
    cohort->sum = rollup_find_sum(&census->rollup, cohort);
    vector_push(&census->cohorts, cohort);
    map_put(&census->cohorts_by_key, cohort->key, cohort);
}

static Sample take_sample(const Cohort *cohort, usec_t time) {
    return (Sample){.time_usec = time, .cohort = (uint32_t)cohort->id, .count = (uint32_t)cohort->count};
}

static void add_sample(Census *census, const Sample *sample) {
    Cohort *cohort = census->cohorts.items[sample->cohort];
    uint64_t change = sample->count - TAKE_VALUE(cohort->recorded_count, sample->count);

    VECTOR_FOREACH(Share, share, &cohort->shares)
        share->recorded_count += change;
    *ARRAY_APPEND(census->samples, census->sample_count) = *sample;
    rollup_add_sample(&census->rollup, cohort->sum, sample->time_usec, change);
}

static void count_in(Census *census, Cohort *cohort, int step) {
    cohort->count += (uint64_t)step;
    cohort->sum->count += (uint64_t)step;
    VECTOR_FOREACH(Share, share, &cohort->shares)
        share->count += (uint64_t)step;

    census->has_news = true;
    if (!TAKE_VALUE(cohort->changed, true))
        vector_push(&census->changed, cohort);
}

int census_load(Census *census, RecordKind kind, void *record, Error *error) {
    const Sample *sample = record;
    Cohort *cohort = record;

    if (kind == RECORD_COHORT ? cohort->id != census->cohorts.count : sample->cohort >= census->cohorts.count)
        return error_set(error, -EBADMSG, "the coverage history has a gap");

    if (kind == RECORD_COHORT) {
        index_cohort(census, cohort);
        return 0;
    }

    add_sample(census, sample);
    count_in(census, census->cohorts.items[sample->cohort], 0);
    census->counted_usec = sample->time_usec;
    record_free(kind, record);
    return 0;
}

static char *reporting_labels(const Census *census, const Sandbox *sandbox) {
    _cleanup_json_ json_t *all = NULL, *kept = json_object();

    if (census->reporting_labels->count > 0)
        json_parse("", sandbox->settings.labels, strlen(sandbox->settings.labels), &all, NULL);

    VECTOR_FOREACH(const char, key, census->reporting_labels)
        json_object_set(kept, key, json_object_get(all, key));
    return json_format(kept, false);
}

static char *list_other_kernels(const Sandbox *sandbox) {
    _cleanup_strings_ Vector possible = list_split(sandbox->order.possible_kernels);
    _cleanup_vector_ Vector others = {0};

    VECTOR_FOREACH(const char, kernel, &possible)
        if (!streq(kernel, sandbox->reported.kernel))
            vector_push(&others, kernel);
    return strings_join(&others, ",");
}

static Cohort *look_up(const Census *census, const Cohort *wanted) {
    _cleanup_free_ char *key = cohort_make_key(wanted);

    return map_get(&census->cohorts_by_key, key);
}

/* A sandbox that was ordered to other kernels may be on any of them, for all that is known, until its node says. */
static Cohort *find_cohort(Census *census, const Sandbox *sandbox) {
    _cleanup_free_ char *others = list_other_kernels(sandbox), *labels = reporting_labels(census, sandbox);
    Cohort wanted = {
        .id = census->cohorts.count,
        .channel = (char *)sandbox_channel(sandbox),
        .labels = labels,
        .tenant = sandbox_tenant(sandbox) ? sandbox_tenant(sandbox)->id : "",
        .kernel = (char *)sandbox->reported.kernel,
        .vmm = (char *)sandbox->reported.vmm,
        .vmm_digest = (char *)sandbox->reported.vmm_digest,
        .initramfs = (char *)sandbox->reported.initramfs,
        .other_kernels = others,
    };
    Cohort *cohort = look_up(census, &wanted);

    if (!cohort && sandbox->placement.node->cohorts++ >= NODE_COHORTS_MAX) {
        wanted.vmm = wanted.vmm_digest = wanted.initramfs = "";
        cohort = look_up(census, &wanted);
    }
    if (!cohort) {
        cohort = record_copy(RECORD_COHORT, &wanted);
        index_cohort(census, cohort);
        fleet_save(census->fleet, RECORD_COHORT, cohort);
    }
    return cohort;
}

static Cohort *recall_cohort(Census *census, const Sandbox *sandbox) {
    const char *parts[] = {
        sandbox_channel(sandbox),    census->reporting_labels->count > 0 ? sandbox->settings.labels : "",
        sandbox->reported.kernel,    sandbox->order.possible_kernels,
        sandbox->reported.vmm,       sandbox->reported.vmm_digest,
        sandbox->reported.initramfs, sandbox_tenant(sandbox) ? sandbox_tenant(sandbox)->id : ""};
    _cleanup_free_ Memo *memo = NULL;
    const Memo *known;
    size_t size = sizeof(Memo) + 1;
    char *end;

    ARRAY_FOREACH(part, parts, ELEMENTSOF(parts))
        size += strlen(*part) + 1;
    memo = must(malloc(size));
    end = memo->key;
    ARRAY_FOREACH(part, parts, ELEMENTSOF(parts))
        end = stpcpy(stpcpy(end, *part), "\n");

    known = map_get(&census->memos, memo->key);
    if (known)
        return known->cohort;

    if (census->memos.count == MEMOS_MAX)
        map_free_values(&census->memos);
    memo->cohort = find_cohort(census, sandbox);
    map_put(&census->memos, memo->key, memo);
    return TAKE_PTR(memo)->cohort;
}

void census_count(Census *census, Sandbox *sandbox, bool deleted) {
    bool counts = !deleted && sandbox->drill == 0 &&
                  (!isempty(sandbox->reported.kernel) || !isempty(sandbox->order.possible_kernels));
    Cohort *cohort = counts ? recall_cohort(census, sandbox) : NULL;

    if (sandbox->cohort == cohort)
        return;

    if (sandbox->cohort)
        count_in(census, sandbox->cohort, -1);
    if (cohort)
        count_in(census, cohort, 1);
    sandbox->cohort = cohort;
}

static bool has_shifted(const Share *share) {
    const Share *whole = share->whole;

    if (!whole || whole->count == 0 || whole->recorded_count == 0)
        return false;
    return (share->count == 0 && share->recorded_count > 0) ||
           fabs((double)share->count / (double)whole->count -
                (double)share->recorded_count / (double)whole->recorded_count) >= SHIFT;
}

/* False if there is nothing to enter, or too little credit for it. */
static bool pay_for_entry(Census *census, usec_t now) {
    usec_t debt = census->credit_usec - MIN(census->credit_usec, now);
    bool has_changed = false, is_shift = false;

    VECTOR_FOREACH(const Cohort, cohort, &census->changed) {
        has_changed |= cohort->count != cohort->recorded_count;
        VECTOR_FOREACH(const Share, share, &cohort->shares)
            is_shift |= has_shifted(share);
    }
    if (!has_changed || debt >= (is_shift ? CREDIT_USEC : CHURN_CREDIT_USEC))
        return false;

    census->credit_usec = now + debt + (is_shift ? SHIFT_COST_USEC : CHURN_COST_USEC);
    return true;
}

void census_record(Census *census, usec_t now) {
    _cleanup_vector_ Vector changed = {0};
    bool is_paid;

    /* History never runs backwards, even if the clock does. */
    now = MAX(now, census->counted_usec + 1);
    is_paid = pay_for_entry(census, now);
    if (TAKE_VALUE(census->has_news, false) || is_paid)
        census->counted_usec = now;

    changed = TAKE_STRUCT(census->changed);
    VECTOR_FOREACH(Cohort, cohort, &changed) {
        Sample sample = take_sample(cohort, now);

        if (cohort->count != cohort->recorded_count && (is_paid || cohort->recorded_count == 0)) {
            add_sample(census, &sample);
            fleet_save(census->fleet, RECORD_SAMPLE, &sample);
        }

        cohort->changed = cohort->count != cohort->recorded_count;
        if (cohort->changed)
            vector_push(&census->changed, cohort);
    }
}

Sample *census_copy_samples(const Census *census, Grain grain, usec_t until, size_t *ret_count) {
    const Sample *all = grain == GRAIN_FINE ? census->samples : census->rollup.samples;
    size_t count = grain == GRAIN_FINE ? census->sample_count : census->rollup.sample_count;
    Sample *samples;

    while (count > 0 && all[count - 1].time_usec > until)
        count--;

    samples = must(reallocarray(NULL, count + census->changed.count + 1, sizeof(Sample)));
    if (count > 0)
        memcpy(samples, all, count * sizeof(Sample));
    VECTOR_FOREACH(const Cohort, cohort, &census->changed)
        if (count > 0 && census->counted_usec <= until)
            samples[count++] = take_sample(grain == GRAIN_FINE ? cohort : cohort->sum, census->counted_usec);

    *ret_count = count;
    return samples;
}

uint64_t census_count_on(const Census *census, const char *kernel) {
    uint64_t count = 0;

    VECTOR_FOREACH(const Cohort, cohort, &census->rollup.cohorts)
        if (cohort->count > 0 && (streq(cohort->kernel, kernel) || list_contains(cohort->other_kernels, kernel)))
            count += cohort->count;
    return count;
}

usec_t census_began(const Census *census) {
    return census->sample_count > 0 ? census->samples[0].time_usec : 0;
}

void census_done(Census *census) {
    VECTOR_FOREACH(Cohort, cohort, &census->cohorts)
        record_free(RECORD_COHORT, cohort);

    vector_done(&census->cohorts);
    vector_done(&census->changed);
    map_done(&census->cohorts_by_key);
    map_free_values(&census->memos);
    map_free_values(&census->shares);
    free(census->samples);
    rollup_done(&census->rollup);
}
