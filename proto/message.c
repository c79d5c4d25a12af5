#include "proto/message.h"

Buffer message_pack(const void *message) {
    size_t size = protobuf_c_message_get_packed_size(message);
    Buffer bytes = {.data = xcalloc(1, size + 1), .size = size, .capacity = size + 1, .limit = size};

    protobuf_c_message_pack(message, (uint8_t *)bytes.data);
    return bytes;
}

void *message_unpack(const ProtobufCMessageDescriptor *descriptor, const void *data, size_t size) {
    return protobuf_c_message_unpack(descriptor, NULL, size, data);
}

void *message_clone(const void *message) {
    _cleanup_buffer_ Buffer bytes = {0};

    if (!message)
        return NULL;

    bytes = message_pack(message);
    return must(message_unpack(((const ProtobufCMessage *)message)->descriptor, bytes.data, bytes.size));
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
