/* The history of which sandboxes ran which kernel. */
#pragma once

#include "coordinator/model/attribute.h"
#include "lib/base/clock.h"
#include "lib/base/vector.h"

/* The sandboxes that have all of these in common. Immutable once made, but for its counts. */
typedef struct Cohort {
    uint64_t id; /* 0, 1, 2, ... */
    char *channel, *labels;
    char *tenant; /* its id, or "" */
    char *kernel, *vmm, *vmm_digest, *initramfs;
    char *other_kernels; /* that they may be on instead, with commas between */

    char *key;
    Vector shares;      /* that it is part of; see census.c */
    struct Cohort *sum; /* see coverage/rollup.h */
    uint64_t count, recorded_count;
    bool changed;
} Cohort;

/* From this time on, the cohort had this many sandboxes. Each question about the past reads them all. */
typedef struct Sample {
    usec_t time_usec;
    uint32_t cohort, count;
} Sample;

/* From all that its sandboxes have in common. */
char *cohort_make_key(const Cohort *cohort);

extern const RecordType cohort_record;
extern const RecordType sample_record;
