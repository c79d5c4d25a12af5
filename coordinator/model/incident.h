/* An incident. A drill is one too. */
#pragma once

#include "coordinator/model/attribute.h"
#include "lib/base/clock.h"

typedef struct Incident {
    uint64_t id; /* 1, 2, 3, ... */
    char *title, *author, *resolution;
    char *rule; /* the kind of alarm that opened it, or "" */
    usec_t opened_usec, closed_usec;
    char *nodes, *secrets; /* that were quarantined, and that were exposed; with commas between */

    char *drill_name; /* of its secret and its policy; "" unless it is a drill */
    char *drill_node;
    char *drill_result; /* JSON */
    bool is_cleared;    /* nothing of the drill's is left */
} Incident;

static inline bool incident_is_drill(const Incident *incident) {
    return incident->drill_name[0] != '\0';
}

extern const RecordType incident_record;
