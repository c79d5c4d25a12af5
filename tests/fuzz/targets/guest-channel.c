/* What a guest sends its agent. The messages may not depend on how the bytes were split, and whatever came before, the
 * next whole frame gets through. */
#include "proto/guest-channel.h"

#include "lib/base/digest.h"
#include "tests/fuzz/target.h"

typedef struct Reading {
    Hasher hasher;
    size_t count;
} Reading;

static void take(const void *message, void *userdata) {
    _cleanup_message_ FromGuest *kept = message_clone(message);
    _cleanup_buffer_ Buffer bytes = message_pack(kept);
    Reading *reading = userdata;

    hasher_add(&reading->hasher, bytes.data, bytes.size);
    reading->count++;
}

static Digest read_split(const uint8_t *data, size_t size, size_t split) {
    _cleanup_(guest_channel_done) GuestChannel channel = GUEST_CHANNEL_INIT;
    GuestStatus status = GUEST_STATUS__INIT;
    FromGuest next = FROM_GUEST__INIT;
    Reading reading = {.hasher = hasher_start()};
    size_t before;

    guest_channel_feed(&channel, data, split, &from_guest__descriptor, take, &reading);
    guest_channel_feed(&channel, data + split, size - split, &from_guest__descriptor, take, &reading);

    before = reading.count;
    next.status = &status;
    promise(guest_channel_queue(&channel, &next) >= 0);
    guest_channel_feed(&channel, channel.outgoing.data, channel.outgoing.size, &from_guest__descriptor, take, &reading);
    promise(reading.count > before);
    return hasher_finish(&reading.hasher);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    promise(
        streq(read_split(data, size, 0).hex, read_split(data, size, size > 0 ? data[size - 1] * size / 256 : 0).hex));
    return 0;
}
