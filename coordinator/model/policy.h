/* A network policy, and a line of the log of what gateways did with it. */
#pragma once

#include "coordinator/model/attribute.h"
#include "lib/policy/policy.h"

/* New sandboxes that name none get this one, if it exists and their tenant was given it. */
#define DEFAULT_POLICY "default"

typedef struct StoredPolicy {
    char *name;
    char *text, *digest; /* of its normal form */
    char *author;
    usec_t applied_usec;
} StoredPolicy;

/* All the times that a gateway made one decision for one sandbox. It outlasts the sandbox. */
typedef struct TrafficEntry {
    char *id; /* starts with the sandbox's */
    char *sandbox, *owner, *policy;
    char *host;
    uint64_t port;
    Outcome outcome;
    char *rule;
    uint64_t count, bytes_sent, bytes_received;
    usec_t first_usec, last_usec;
} TrafficEntry;

extern const RecordType policy_record;
extern const RecordType traffic_record;

/* Takes `text`, and brings the digest in line. */
void policy_set_text(StoredPolicy *policy, char *text);
