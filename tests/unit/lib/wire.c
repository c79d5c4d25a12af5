#include "lib/bundle/kernel-version.h"
#include "lib/secret/seal.h"
#include "proto/guest-channel.h"
#include "proto/link.pb-c.h"
#include "tests/unit/test.h"

TEST(kernel_versions_are_ordered_as_they_were_released) {
    static const char *const ordered[] = {"2.6.12-rc2", "2.6.12", "2.6.39", "2.6.39.1", "3.0",     "6.1-rc2",
                                          "6.1-rc10",   "6.1",    "6.1.9",  "6.1.170",  "6.2-rc1", "6.12"};
    KernelVersion previous = {0}, version;

    ARRAY_FOREACH(text, ordered, ELEMENTSOF(ordered)) {
        assert_ok(kernel_version_parse(*text, &version));
        assert_string_equal(FORMAT_VERSION(version), *text);
        assert_true(kernel_version_compare(previous, version) < 0);
        previous = version;
    }
}

TEST(what_is_not_a_kernel_version_is_refused) {
    static const char *const bad[] = {"", "6", "6.", "6.1.x", "6.1.70000", "6.1-rc", "6.1.170-3", "-6.1"};
    KernelVersion version;

    ARRAY_FOREACH(text, bad, ELEMENTSOF(bad))
        assert_true(kernel_version_parse(*text, &version) < 0);

    assert_ok(kernel_version_parse_release("6.1.170-3", &version));
    assert_string_equal(FORMAT_VERSION(version), "6.1.170");
}

static void keep_name(const void *message, void *names) {
    strings_add(names, ((const SandboxSpec *)message)->name);
}

static void queue(GuestChannel *channel, char *name) {
    SandboxSpec spec = SANDBOX_SPEC__INIT;

    spec.name = name;
    assert_ok(guest_channel_queue(channel, &spec));
}

static void feed(GuestChannel *channel, const char *data, size_t size, Vector *names) {
    guest_channel_feed(channel, data, size, &sandbox_spec__descriptor, keep_name, names);
}

TEST(frames_of_any_length_arrive_a_byte_at_a_time) {
    _cleanup_(guest_channel_done) GuestChannel channel = GUEST_CHANNEL_INIT;
    _cleanup_strings_ Vector names = {0};
    char name[600] = "";

    for (size_t length = 0; length < sizeof(name) - 1; length++) {
        queue(&channel, name);
        name[length] = 'x';
    }
    for (size_t i = 0; i < channel.outgoing.size; i++)
        feed(&channel, channel.outgoing.data + i, 1, &names);

    assert_int_equal(names.count, sizeof(name) - 1);
    for (size_t i = 0; i < names.count; i++)
        assert_int_equal(strlen(names.items[i]), i);
}

TEST(half_a_frame_costs_only_that_frame) {
    _cleanup_(guest_channel_done) GuestChannel cut = GUEST_CHANNEL_INIT, whole = GUEST_CHANNEL_INIT;

    queue(&cut, "from the old connection");
    queue(&whole, "new");

    for (size_t size = 0; size < cut.outgoing.size - 1; size++) {
        _cleanup_strings_ Vector names = {0};

        feed(&whole, cut.outgoing.data, size, &names);
        feed(&whole, whole.outgoing.data, whole.outgoing.size, &names);
        assert_taken_string(strings_join(&names, ","), "new");
    }
}

TEST(an_endless_frame_is_dropped_not_stored) {
    _cleanup_(guest_channel_done) GuestChannel channel = GUEST_CHANNEL_INIT;
    _cleanup_strings_ Vector names = {0};
    char noise[4096];

    memset(noise, 'x', sizeof(noise));
    for (size_t fed = 0; fed < 4 * GUEST_FRAME_SIZE_MAX; fed += sizeof(noise))
        feed(&channel, noise, sizeof(noise), &names);
    assert_true(channel.incoming.size <= GUEST_FRAME_SIZE_MAX);

    queue(&channel, "after");
    feed(&channel, channel.outgoing.data, channel.outgoing.size, &names);
    assert_taken_string(strings_join(&names, ","), "after");
}

TEST(a_sealed_value_opens_only_whole_and_for_its_broker) {
    uint8_t sealed[SEAL_OVERHEAD + 5], again[sizeof(sealed)], value[6] = "";
    Unsealer broker = {0}, restarted = {0};
    Sealer sealer = {0};

    unsealer_init(&broker);
    unsealer_init(&restarted);
    assert_ok(seal(&sealer, broker.last.broker, "value", sealed));
    assert_ok(seal(&sealer, broker.last.broker, "value", again));
    assert_memory_not_equal(sealed, again, sizeof(sealed));
    assert_true(unseal(&restarted, sealed, sizeof(sealed), value) < 0);

    for (size_t i = 0; i < sizeof(sealed); i++) {
        sealed[i] ^= 1;
        assert_true(unseal(&broker, sealed, sizeof(sealed), value) < 0);
        sealed[i] ^= 1;
        assert_true(unseal(&broker, sealed, i, value) < 0);
    }
    assert_ok(unseal(&broker, sealed, sizeof(sealed), value));
    assert_string_equal((char *)value, "value");

    assert_ok(seal(&sealer, restarted.last.broker, "later", sealed));
    assert_true(unseal(&broker, sealed, sizeof(sealed), value) < 0);
    assert_ok(unseal(&restarted, sealed, sizeof(sealed), value));
}
