#include "coordinator/model/policy.h"

#include "coordinator/model/columns.h"
#include "lib/base/digest.h"
#include "lib/base/text.h"

static const Attribute policy_attributes[] = {
    TEXT(StoredPolicy, name),   TEXT(StoredPolicy, text),           TEXT(StoredPolicy, digest),
    TEXT(StoredPolicy, author), NUMBER(StoredPolicy, applied_usec), {0},
};

const RecordType policy_record = {
    .table = "policies",
    .size = sizeof(StoredPolicy),
    .key_count = 1,
    .attributes = policy_attributes,
};

static const Attribute traffic_attributes[] = {
    TEXT(TrafficEntry, id),
    TEXT(TrafficEntry, sandbox),
    TEXT(TrafficEntry, owner),
    TEXT(TrafficEntry, policy),
    TEXT(TrafficEntry, host),
    NUMBER(TrafficEntry, port),
    ENUM(TrafficEntry, outcome, outcome_names),
    TEXT(TrafficEntry, rule),
    NUMBER(TrafficEntry, count),
    NUMBER(TrafficEntry, bytes_sent),
    NUMBER(TrafficEntry, bytes_received),
    NUMBER(TrafficEntry, first_usec),
    NUMBER(TrafficEntry, last_usec),
    {0},
};

const RecordType traffic_record = {
    .table = "traffic",
    .size = sizeof(TrafficEntry),
    .key_count = 1,
    .attributes = traffic_attributes,
};

void policy_set_text(StoredPolicy *policy, char *text) {
    free(TAKE_VALUE(policy->text, text));
    string_replace(&policy->digest, digest_of(text, strlen(text)).hex);
}
