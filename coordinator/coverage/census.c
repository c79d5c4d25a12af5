#include "coordinator/coverage/census.h"

#include "common/json.h"
#include "common/text.h"

static char *cohort_key(const Cohort *cohort) {
    return xasprintf("%s\n%s\n%s\n%s\n%s\n%s\n%s", cohort->channel, cohort->labels, cohort->kernel, cohort->vmm,
                     cohort->vmm_digest, cohort->initramfs, cohort->other_kernels);
}

static void index_cohort(Census *census, Cohort *cohort) {
    cohort->key = cohort_key(cohort);
    vector_push(&census->cohorts, cohort);
    map_put(&census->cohorts_by_key, cohort->key, cohort);
}

static void note_change(Census *census, Cohort *cohort) {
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

    cohort = census->cohorts.items[sample->cohort];
    cohort->recorded_count = sample->count;
    note_change(census, cohort);

    *ARRAY_APPEND(census->samples, census->sample_count) = *sample;
    record_free(kind, record);
    return 0;
}

static char *reporting_labels(const Census *census, const Sandbox *sandbox) {
    _cleanup_json_ json_t *all = NULL, *kept = json_object();

    if (census->reporting_labels->count > 0)
        json_parse("", sandbox->labels, strlen(sandbox->labels), &all, NULL);

    VECTOR_FOREACH(const char, key, census->reporting_labels)
        json_object_set(kept, key, json_object_get(all, key));
    return json_format(kept, false);
}

static char *list_other_kernels(const Sandbox *sandbox) {
    _cleanup_strings_ Vector possible = list_split(sandbox->possible_kernels);
    _cleanup_vector_ Vector others = {0};

    VECTOR_FOREACH(const char, kernel, &possible)
        if (!streq(kernel, sandbox->kernel))
            vector_push(&others, kernel);
    return strings_join(&others, ",");
}

/* A sandbox that was ordered to other kernels may be on any of them, for all that is known, until its node says. */
static Cohort *find_cohort(Census *census, const Sandbox *sandbox) {
    _cleanup_free_ char *others = list_other_kernels(sandbox), *labels = NULL, *key = NULL;
    Cohort wanted, *cohort;

    if ((isempty(sandbox->kernel) && isempty(others)) || sandbox->drill > 0)
        return NULL;

    labels = reporting_labels(census, sandbox);
    wanted = (Cohort){census->cohorts.count, sandbox->channel,   labels, sandbox->kernel, sandbox->vmm,
                      sandbox->vmm_digest,   sandbox->initramfs, others};
    key = cohort_key(&wanted);

    cohort = map_get(&census->cohorts_by_key, key);
    if (!cohort) {
        cohort = record_copy(RECORD_COHORT, &wanted);
        index_cohort(census, cohort);
        fleet_save(census->fleet, RECORD_COHORT, cohort);
    }
    return cohort;
}

void census_count(Census *census, Sandbox *sandbox, bool deleted) {
    if (sandbox->cohort) {
        sandbox->cohort->count--;
        note_change(census, sandbox->cohort);
    }

    sandbox->cohort = deleted ? NULL : find_cohort(census, sandbox);
    if (sandbox->cohort) {
        sandbox->cohort->count++;
        note_change(census, sandbox->cohort);
    }
}

void census_record(Census *census, usec_t now) {
    /* History never runs backwards, even if the clock does. */
    if (census->sample_count > 0)
        now = MAX(now, census->samples[census->sample_count - 1].time_usec + 1);

    VECTOR_FOREACH(Cohort, cohort, &census->changed) {
        Sample sample = {now, cohort->id, cohort->count};

        cohort->changed = false;
        if (TAKE_VALUE(cohort->recorded_count, cohort->count) == cohort->count)
            continue;

        *ARRAY_APPEND(census->samples, census->sample_count) = sample;
        fleet_save(census->fleet, RECORD_SAMPLE, &sample);
    }
    vector_done(&census->changed);
}

uint64_t census_count_on(const Census *census, const char *kernel) {
    uint64_t count = 0;

    VECTOR_FOREACH(const Cohort, cohort, &census->cohorts)
        if (cohort->count > 0 && (streq(cohort->kernel, kernel) || list_contains(cohort->other_kernels, kernel)))
            count += cohort->count;
    return count;
}

usec_t census_began(const Census *census) {
    return census->sample_count > 0 ? census->samples[0].time_usec : 0;
}

void census_done(Census *census) {
    VECTOR_FOREACH(Cohort, cohort, &census->cohorts) {
        free(cohort->key);
        record_free(RECORD_COHORT, cohort);
    }

    vector_done(&census->cohorts);
    vector_done(&census->changed);
    map_done(&census->cohorts_by_key);
    free(census->samples);
}
