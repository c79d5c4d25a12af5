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
    _cleanup_buffer_ Buffer bytes = message_pack(message);

    return must(message_unpack(((const ProtobufCMessage *)message)->descriptor, bytes.data, bytes.size));
}

void message_free(void *message) {
    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
}
