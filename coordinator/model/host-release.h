/* A release of a host's kernel or of a VMM that some node has had. */
#pragma once

#include "coordinator/model/attribute.h"
#include "lib/base/clock.h"

typedef enum HostPart {
    HOST_KERNEL,
    HOST_VMM,
} HostPart;

typedef struct HostRelease {
    char *id; /* its part's name, a space and its own name */
    HostPart part;
    char *name;
    usec_t released_usec; /* 0 if no node could tell */
    usec_t seen_usec;     /* first, on any node */
    usec_t covered_usec;  /* since when no sandbox has run on an older one; else 0 */
    bool has_replaced;    /* the fleet has had an older one */

    uint64_t on_older; /* sandboxes */
} HostRelease;

extern const char *const host_part_names[];
extern const RecordType host_release_record;
