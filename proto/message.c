#include "proto/message.h"

#define ALLOCATION_OVERHEAD 16
#define MESSAGE_GROWTH_MAX (64 * MIB)

Buffer message_pack(const void *message) {
    size_t size = protobuf_c_message_get_packed_size(message);
    Buffer bytes = {.data = xcalloc(1, size + 1), .size = size, .capacity = size + 1, .limit = size};

    protobuf_c_message_pack(message, (uint8_t *)bytes.data);
    return bytes;
}

/* No message is recursive, so this ends. */
const ProtobufCMessage *message_find_unknown_fields(const void *any_message) {
    const ProtobufCMessage *message = any_message;

    if (!message || message->n_unknown_fields > 0)
        return message;

    ARRAY_FOREACH(field, message->descriptor->fields, message->descriptor->n_fields) {
        const void *member = (const char *)message + field->offset;
        const void *const *children = member;
        size_t count = 1;

        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;

        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            children = *(const void *const *const *)member;
            count = *(const size_t *)((const char *)message + field->quantifier_offset);
        }

        for (size_t i = 0; i < count; i++) {
            const ProtobufCMessage *found = message_find_unknown_fields(children[i]);

            if (found)
                return found;
        }
    }
    return NULL;
}

/* protobuf-c takes some unknown fields that it cannot read back once it has written them, such as one numbered 0. */
static bool can_be_cloned(const ProtobufCMessage *message) {
    _cleanup_buffer_ Buffer bytes = message_pack(message);
    _cleanup_message_ ProtobufCMessage *clone =
        protobuf_c_message_unpack(message->descriptor, NULL, bytes.size, (const uint8_t *)bytes.data);

    return clone;
}

static void *allocate_within(void *allowance, size_t size) {
    size_t *left = allowance, cost = size + ALLOCATION_OVERHEAD;

    if (size > *left || cost > *left)
        return NULL;

    *left -= cost;
    return malloc(size);
}

static void release(void *allowance, void *memory) {
    free(memory);
}

/* Two bytes can stand for a whole struct, so a message's size alone does not bound its memory. */
void *message_unpack(const ProtobufCMessageDescriptor *descriptor, const void *data, size_t size) {
    ProtobufCAllocator allocator = {
        .alloc = allocate_within,
        .free = release,
        .allocator_data = &(size_t){2 * size + MESSAGE_GROWTH_MAX},
    };
    _cleanup_message_ ProtobufCMessage *message = protobuf_c_message_unpack(descriptor, &allocator, size, data);

    if (message_find_unknown_fields(message) && !can_be_cloned(message))
        return NULL;
    return TAKE_PTR(message);
}

void *message_clone(const void *message) {
    _cleanup_buffer_ Buffer bytes = {0};

    if (!message)
        return NULL;

    bytes = message_pack(message);
    return must(protobuf_c_message_unpack(((const ProtobufCMessage *)message)->descriptor, NULL, bytes.size,
                                          (const uint8_t *)bytes.data));
}

bool message_equal(const void *a, const void *b) {
    _cleanup_buffer_ Buffer left = {0}, right = {0};

    if (!a || !b)
        return a == b;

    left = message_pack(a);
    right = message_pack(b);
    return left.size == right.size && memcmp(left.data, right.data, left.size) == 0;
}

void message_free(void *message) {
    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
}

void messages_done(Vector *messages) {
    VECTOR_FOREACH(void, message, messages)
        message_free(message);
    vector_done(messages);
}
