#include "coordinator/coverage/rollup.h"

#include "coordinator/model/record.h"

Cohort *rollup_find_sum(Rollup *rollup, const Cohort *part) {
    Cohort wanted = *part, *sum;
    _cleanup_free_ char *key = NULL;

    wanted.id = rollup->cohorts.count;
    wanted.tenant = "";
    wanted.labels = "{}";
    key = cohort_make_key(&wanted);
    sum = map_get(&rollup->cohorts_by_key, key);
    if (sum)
        return sum;

    sum = record_copy(RECORD_COHORT, &wanted);
    sum->key = TAKE_PTR(key);
    vector_push(&rollup->cohorts, sum);
    map_put(&rollup->cohorts_by_key, sum->key, sum);
    return sum;
}

/* All of one time make one sample. */
static Sample *find_sample(Rollup *rollup, const Cohort *sum, usec_t time) {
    for (size_t i = rollup->sample_count; i-- > 0 && rollup->samples[i].time_usec == time;)
        if (rollup->samples[i].cohort == sum->id)
            return &rollup->samples[i];
    return ARRAY_APPEND(rollup->samples, rollup->sample_count);
}

void rollup_add_sample(Rollup *rollup, Cohort *sum, usec_t time, uint64_t change) {
    sum->recorded_count += change;
    *find_sample(rollup, sum, time) =
        (Sample){.time_usec = time, .cohort = (uint32_t)sum->id, .count = (uint32_t)sum->recorded_count};
}

void rollup_done(Rollup *rollup) {
    VECTOR_FOREACH(Cohort, cohort, &rollup->cohorts)
        record_free(RECORD_COHORT, cohort);
    vector_done(&rollup->cohorts);
    map_done(&rollup->cohorts_by_key);
    free(rollup->samples);
}
