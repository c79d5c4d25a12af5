#include "proto/guest-channel.h"

#include <endian.h>
#include <unistd.h>

#define RUN_MAX 254

/* Each run of non-zero bytes gets its length plus one in front, and the zero after it is left out. */
static void stuff(const Buffer *plain, Buffer *stuffed) {
    for (size_t at = 0; at <= plain->size;) {
        size_t run = strnlen(plain->data + at, MIN(plain->size - at, RUN_MAX));

        buffer_append(stuffed, &(uint8_t){(uint8_t)(run + 1)}, 1);
        buffer_append(stuffed, plain->data + at, run);
        at += run < RUN_MAX ? run + 1 : run;
    }
}

/* In place. Returns the new size, or 0 if the bytes are not well stuffed. */
static size_t unstuff(char *data, size_t size) {
    size_t out = 0;

    for (size_t at = 0; at < size;) {
        size_t run = (uint8_t)data[at++] - 1U;

        if (run > size - at)
            return 0;

        memmove(data + out, data + at, run);
        out += run;
        at += run;
        if (run < RUN_MAX && at < size)
            data[out++] = '\0';
    }
    return out;
}

int guest_channel_queue(GuestChannel *channel, const void *message) {
    _cleanup_buffer_ Buffer packed = message_pack(message);
    _cleanup_buffer_ Buffer plain = BUFFER(packed.size + sizeof(uint32_t)), frame = BUFFER(2 * plain.limit + 4);

    buffer_append(&plain, &(uint32_t){htole32(packed.size)}, sizeof(uint32_t));
    buffer_append(&plain, packed.data, packed.size);

    buffer_append(&frame, "", 1);
    stuff(&plain, &frame);
    buffer_append(&frame, "", 1);
    return buffer_append(&channel->outgoing, frame.data, frame.size);
}

int guest_channel_flush(GuestChannel *channel, int fd) {
    while (channel->outgoing.size > 0) {
        ssize_t n = write(fd, channel->outgoing.data, channel->outgoing.size);

        if (n <= 0)
            return n == 0 || errno == EAGAIN ? 0 : -errno;
        buffer_consume(&channel->outgoing, (size_t)n);
    }

    buffer_done(&channel->outgoing);
    return 0;
}

static void *take_message(GuestChannel *channel, const ProtobufCMessageDescriptor *descriptor) {
    _cleanup_buffer_ Buffer frame = TAKE_VALUE(channel->incoming, BUFFER(GUEST_FRAME_SIZE_MAX));
    size_t size = TAKE_VALUE(channel->overlong, false) ? 0 : unstuff(frame.data, frame.size);
    uint32_t length;

    if (size < sizeof(length))
        return NULL;

    memcpy(&length, frame.data, sizeof(length));
    if (le32toh(length) != size - sizeof(length))
        return NULL;
    return message_unpack(descriptor, frame.data + sizeof(length), size - sizeof(length));
}

void guest_channel_feed(GuestChannel *channel, const void *data, size_t size,
                        const ProtobufCMessageDescriptor *descriptor,
                        void (*on_message)(const void *message, void *userdata), void *userdata) {
    for (const char *next = data, *end = next + size; next < end;) {
        size_t run = strnlen(next, (size_t)(end - next));
        _cleanup_message_ void *message = NULL;

        if (run > 0 && buffer_append(&channel->incoming, next, run) < 0)
            channel->overlong = true;

        next += run;
        if (next == end)
            break;
        next++;

        message = take_message(channel, descriptor);
        if (message)
            on_message(message, userdata);
    }
}

void guest_channel_done(GuestChannel *channel) {
    buffer_done(&channel->incoming);
    buffer_done(&channel->outgoing);
}
