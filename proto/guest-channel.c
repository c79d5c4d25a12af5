#include "proto/guest-channel.h"

#include <endian.h>
#include <unistd.h>

#define RUN_MAX 254

/* Each run of non-zero bytes gets its length plus one in front, and the zero after it is left out. Gives the end. */
static uint8_t *stuff(const uint8_t *plain, size_t size, uint8_t *out) {
    for (const uint8_t *end = plain + size; plain <= end;) {
        size_t run =
            plain == end || *plain == 0 ? 0 : strnlen((const char *)plain, MIN((size_t)(end - plain), RUN_MAX));

        *out++ = (uint8_t)(run + 1);
        if (run > 0)
            out = mempcpy(out, plain, run);
        if (plain + run == end && run < RUN_MAX)
            break;
        plain += run < RUN_MAX ? run + 1 : run;
    }
    return out;
}

/* In place. Returns the new size, or 0 if the bytes are not well stuffed. */
static size_t unstuff(char *data, size_t size) {
    size_t out = 0;

    for (size_t at = 0; at < size;) {
        size_t run = (uint8_t)data[at++] - 1U;

        if (run > size - at)
            return 0;

        if (run > 0)
            memmove(data + out, data + at, run);
        out += run;
        at += run;
        if (run < RUN_MAX && at < size)
            data[out++] = '\0';
    }
    return out;
}

int guest_channel_queue(GuestChannel *channel, const void *message) {
    size_t length = protobuf_c_message_get_packed_size(message), size = sizeof(uint32_t) + length;
    _cleanup_free_ uint8_t *plain = must(malloc(2 * size + size / RUN_MAX + 4));
    uint8_t *frame = plain + size, *end;

    memcpy(plain, &(uint32_t){htole32(length)}, sizeof(uint32_t));
    protobuf_c_message_pack(message, plain + sizeof(uint32_t));

    frame[0] = 0;
    end = stuff(plain, size, frame + 1);
    *end++ = 0;
    return buffer_append(&channel->outgoing, frame, (size_t)(end - frame));
}

int guest_channel_flush(GuestChannel *channel, int fd) {
    Buffer *outgoing = &channel->outgoing;
    size_t sent = 0;
    ssize_t n = 0;

    while (sent < outgoing->size && (n = write(fd, outgoing->data + sent, outgoing->size - sent)) > 0)
        sent += (size_t)n;
    n = n < 0 && errno != EAGAIN ? -errno : 0;

    buffer_consume(outgoing, sent);
    if (outgoing->size == 0)
        buffer_done(outgoing);
    return (int)n;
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
