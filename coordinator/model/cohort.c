#include "coordinator/model/cohort.h"

#include "coordinator/model/columns.h"

static const Attribute cohort_attributes[] = {
    NUMBER(Cohort, id),       TEXT(Cohort, channel),       TEXT(Cohort, labels),
    TEXT(Cohort, kernel),     TEXT(Cohort, vmm),           TEXT(Cohort, initramfs),
    TEXT(Cohort, vmm_digest), TEXT(Cohort, other_kernels), {0},
};

const RecordType cohort_record = {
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
