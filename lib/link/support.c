#include "lib/link/support.h"

#define FIRST_RELEASE_LAST_FIELD 18
#define FIRST_RELEASE_LAST_GOAL 2

static uint64_t bit(unsigned number) {
    assert(number < 63);
    return UINT64_C(1) << number;
}

OrderSupport order_support_own(void) {
    OrderSupport support = {0};

    ARRAY_FOREACH(field, sandbox_spec__descriptor.fields, sandbox_spec__descriptor.n_fields)
        support.fields |= bit(field->id);
    ARRAY_FOREACH(goal, sandbox_spec__goal__descriptor.values, sandbox_spec__goal__descriptor.n_values)
        support.goals |= bit((unsigned)goal->value);
    return support;
}

OrderSupport order_support_reported(uint64_t fields, uint64_t goals) {
    if (fields == 0)
        return (OrderSupport){.fields = bit(FIRST_RELEASE_LAST_FIELD + 1) - 2,
                              .goals = bit(FIRST_RELEASE_LAST_GOAL + 1) - 1};
    return (OrderSupport){.fields = fields, .goals = goals};
}

bool order_support_is_complete(OrderSupport support) {
    static _Thread_local OrderSupport own;

    if (own.fields == 0)
        own = order_support_own();
    return (own.fields & ~support.fields) == 0 && (own.goals & ~support.goals) == 0;
}

static size_t member_size(const ProtobufCFieldDescriptor *field) {
    assert(field->label != PROTOBUF_C_LABEL_REPEATED && field->type != PROTOBUF_C_TYPE_BYTES);

    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        return sizeof(uint64_t);
    default:
        return sizeof(uint32_t);
    }
}

static void reset_field(SandboxSpec *order, const ProtobufCFieldDescriptor *field) {
    static const SandboxSpec blank = SANDBOX_SPEC__INIT;

    memcpy((char *)order + field->offset, (const char *)&blank + field->offset, member_size(field));
}

/* A field with its default value is not sent, so resetting one that is in use shortens the message. */
static bool is_used(const SandboxSpec *order, const ProtobufCFieldDescriptor *field) {
    SandboxSpec without = *order;

    reset_field(&without, field);
    return sandbox_spec__get_packed_size(&without) < sandbox_spec__get_packed_size(order);
}

const char *order_find_unsupported(const SandboxSpec *order, OrderSupport support) {
    if (!(support.goals & bit(order->goal)))
        return protobuf_c_enum_descriptor_get_value(&sandbox_spec__goal__descriptor, (int)order->goal)->name;

    ARRAY_FOREACH(field, sandbox_spec__descriptor.fields, sandbox_spec__descriptor.n_fields)
        if (!(support.fields & bit(field->id)) && is_used(order, field))
            return field->name;
    return NULL;
}

void order_drop_unsupported(SandboxSpec *order, OrderSupport support) {
    ARRAY_FOREACH(field, sandbox_spec__descriptor.fields, sandbox_spec__descriptor.n_fields)
        if (!(support.fields & bit(field->id)))
            reset_field(order, field);
}
