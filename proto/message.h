/* Conveniences over protobuf-c. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "lib/base/buffer.h"
#include "lib/base/vector.h"

/* Each takes a pointer to any generated message, and all but the first take NULL. */
Buffer message_pack(const void *message);
void *message_clone(const void *message);
bool message_equal(const void *a, const void *b);
void message_free(void *message);

/* NULL if the bytes are not such a message. Submessages may be NULL, and enums out of range. */
void *message_unpack(const ProtobufCMessageDescriptor *descriptor, const void *data, size_t size);

/* For a field of bytes. It points into the buffer. */
static inline ProtobufCBinaryData message_bytes(const Buffer *buffer) {
    return (ProtobufCBinaryData){.len = buffer->size, .data = (uint8_t *)buffer->data};
}

/* Has a repeated field point at a vector's items. */
#define MESSAGE_SET_LIST(message, field, vector) \
    ((message)->field = (void *)(vector)->items, (message)->n_##field = (vector)->count)

/* For a vector that owns its messages. */
void messages_done(Vector *messages);
#define _cleanup_messages_ _cleanup_(messages_done)

/* The message, or the first one inside it, that has fields which this program does not know. NULL if there is none. */
const ProtobufCMessage *message_find_unknown_fields(const void *message);

static inline void message_freep(void *pointer) {
    message_free(*(void **)pointer);
}
#define _cleanup_message_ _cleanup_(message_freep)
