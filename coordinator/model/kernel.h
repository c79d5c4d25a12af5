/* A published kernel, its revocation, and a channel that follows one. */
#pragma once

#include "coordinator/model/attribute.h"
#include "lib/base/clock.h"

#define DEFAULT_CHANNEL "stable"

typedef struct Kernel {
    char *digest;
    char *version, *release;
    char *signer;
    char *source_version;
    usec_t source_released_usec, built_usec, published_usec;

    uint64_t overdue;    /* how many CVEs are past their deadline on it; 0 while nothing runs it */
    char *containment;   /* the policies that narrow its sandboxes' own, with commas between */
    char *contained_for; /* a CVE that calls for that */
} Kernel;

typedef struct Revocation {
    char *kernel;
    char *signature;
    char *reason, *author;
    usec_t revoked_usec;
} Revocation;

typedef struct Channel {
    char *name;
    char *kernel;
    char *newer_kernel; /* that nodes showed on it after a restore, until a rollout settles that; or "" */

    struct Rollout *rollout; /* the one under way, or NULL */
} Channel;

extern const RecordType kernel_record;
extern const RecordType revocation_record;
extern const RecordType channel_record;
