#include "coordinator/coverage/census.h"

#include "common/json.h"
#include "common/text.h"
#include "coordinator/fleet/sandboxes.h"

static char *cohort_key(const Cohort *cohort) {
    return xasprintf("%s\n%s\n%s\n%s\n%s\n%s", cohort->channel, cohort->labels, cohort->kernel, cohort->vmm,
                     cohort->initramfs, cohort->ordered_kernel);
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

/* A sandbox that was ordered to another kernel may be on either, for all that is known, until its node says. */
static Cohort *find_cohort(Census *census, const Sandbox *sandbox) {
    bool is_leaving = sandbox_move_is_pending(sandbox) && !streq(sandbox->ordered_kernel, sandbox->kernel);
    _cleanup_free_ char *labels = NULL, *key = NULL;
    Cohort wanted, *cohort;

    if (isempty(sandbox->kernel) && !is_leaving)
        return NULL;

    labels = reporting_labels(census, sandbox);
    wanted = (Cohort){census->cohorts.count,
                      sandbox->channel,
                      labels,
                      sandbox->kernel,
                      sandbox->vmm,
                      sandbox->initramfs,
                      is_leaving ? sandbox->ordered_kernel : ""};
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
