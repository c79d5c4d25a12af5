#include "coordinator/model/record.h"

#include "lib/base/text.h"

const RecordType *const record_types[RECORD_KIND_COUNT] = {
    [RECORD_IDENTITY] = &identity_record,
    [RECORD_KEYS] = &keys_record,
    [RECORD_INCIDENT] = &incident_record,
    [RECORD_ROTATION] = &rotation_record,
    [RECORD_ROTATION_PART] = &rotation_part_record,
    [RECORD_AUDIT] = &audit_entry_record,
    [RECORD_CUSTODY] = &custody_record,
    [RECORD_TOKEN] = &token_record,
    [RECORD_TENANT] = &tenant_record,
    [RECORD_USAGE] = &daily_usage_record,
    [RECORD_NODE] = &node_record,
    [RECORD_KERNEL] = &kernel_record,
    [RECORD_REVOCATION] = &revocation_record,
    [RECORD_IMAGE] = &image_record,
    [RECORD_CHANNEL] = &channel_record,
    [RECORD_PROFILE] = &profile_record,
    [RECORD_SANDBOX] = &sandbox_record,
    [RECORD_RELOCATION] = &relocation_record,
    [RECORD_PREVIEW] = &preview_record,
    [RECORD_HOST_RELEASE] = &host_release_record,
    [RECORD_POLICY] = &policy_record,
    [RECORD_SECRET] = &secret_record,
    [RECORD_HOLDING] = &holding_record,
    [RECORD_ALARM] = &alarm_record,
    [RECORD_TRAFFIC] = &traffic_record,
    [RECORD_EVENT] = &event_record,
    [RECORD_BOOKMARK] = &bookmark_record,
    [RECORD_ROLLOUT] = &rollout_record,
    [RECORD_FEED] = &feed_record,
    [RECORD_TRACKED] = &tracked_record,
    [RECORD_DECISION] = &decision_record,
    [RECORD_CONTAINMENT] = &containment_record,
    [RECORD_COHORT] = &cohort_record,
    [RECORD_SAMPLE] = &sample_record,
};

void *record_new(RecordKind kind) {
    return record_type_new(record_types[kind]);
}

void *record_copy(RecordKind kind, const void *record) {
    char *copy = xcalloc(1, record_types[kind]->size);

    for (const Attribute *attribute = record_types[kind]->attributes; attribute->name; attribute++)
        if (attribute_is_number(attribute))
            attribute_set(attribute, copy, NULL, attribute_number(attribute, record));
        else
            attribute_set(attribute, copy, text_or(attribute_text(attribute, record), ""), 0);
    return copy;
}

bool record_equal(RecordKind kind, const void *a, const void *b) {
    for (const Attribute *attribute = record_types[kind]->attributes; attribute->name; attribute++)
        if (attribute_is_number(attribute) ? attribute_number(attribute, a) != attribute_number(attribute, b)
                                           : !streq(attribute_text(attribute, a), attribute_text(attribute, b)))
            return false;
    return true;
}

void record_free(RecordKind kind, void *record) {
    record_type_free(record_types[kind], record);
}
