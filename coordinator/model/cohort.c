#include "coordinator/model/cohort.h"

#include "coordinator/model/columns.h"
#include "lib/base/text.h"

static const Attribute cohort_attributes[] = {
    NUMBER(Cohort, id),       TEXT(Cohort, channel),
    TEXT(Cohort, labels),     TEXT(Cohort, kernel),
    TEXT(Cohort, vmm),        TEXT(Cohort, initramfs),
    TEXT(Cohort, vmm_digest), TEXT(Cohort, other_kernels),
    TEXT(Cohort, tenant),     {0},
};

char *cohort_make_key(const Cohort *cohort) {
    return xasprintf("%s\n%s\n%s\n%s\n%s\n%s\n%s\n%s", cohort->tenant, cohort->channel, cohort->labels, cohort->kernel,
                     cohort->vmm, cohort->vmm_digest, cohort->initramfs, cohort->other_kernels);
}

static void free_unstored(void *record) {
    Cohort *cohort = record;

    free(cohort->key);
    vector_done(&cohort->shares);
}

const RecordType cohort_record = {
    .free_unstored = free_unstored,
    .table = "cohorts",
    .size = sizeof(Cohort),
    .key_count = 1,
    .attributes = cohort_attributes,
};

static const Attribute sample_attributes[] = {
    NUMBER(Sample, time_usec), NUMBER(Sample, cohort), NUMBER(Sample, count), {0}};

const RecordType sample_record = {
    .table = "samples",
    .size = sizeof(Sample),
    .key_count = 2,
    .attributes = sample_attributes,
};
