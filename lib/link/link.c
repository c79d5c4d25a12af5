#include "lib/link/link.h"

#include <endian.h>
#include <sodium.h>

#include "lib/base/digest.h"
#include "lib/base/schema.h"
#include "lib/base/text.h"
#include "lib/machine/workload.h"
#include "lib/secret/secret.h"

LinkKey link_key_generate(void) {
    LinkKey secret;

    randombytes_buf(secret.bytes, sizeof(secret.bytes));
    return secret;
}

LinkKey link_key_public(const LinkKey *secret) {
    LinkKey public;

    crypto_scalarmult_base(public.bytes, secret->bytes);
    return public;
}

bool link_broker_report_is_sane(const BrokerReport *report) {
    bool is_sane = report->public_key.len == BROKER_KEY_BYTES && report->n_keys <= SECRETS_MAX;

    ARRAY_FOREACH(key, report->keys, report->n_keys)
        is_sane &= name_is_valid((*key)->secret) && id_is_valid((*key)->id);
    return is_sane;
}

usec_t link_clamp_heartbeat(usec_t interval) {
    return MAX(HEARTBEAT_INTERVAL_USEC, MIN(interval, HEARTBEAT_INTERVAL_USEC_MAX));
}

/* This finds accidents, not attacks, so the key is public. */
static uint64_t hash(const void *data, size_t size) {
    static const unsigned char key[crypto_shorthash_KEYBYTES];
    uint64_t value;

    crypto_shorthash((unsigned char *)&value, data, size, key);
    return le64toh(value);
}

uint64_t link_hash_message(const void *message) {
    uint8_t room[KIB] __attribute__((uninitialized));
    ProtobufCBufferSimple bytes = PROTOBUF_C_BUFFER_SIMPLE_INIT(room);
    uint64_t value;

    protobuf_c_message_pack_to_buffer(message, &bytes.base);
    value = hash(bytes.data, bytes.len);
    PROTOBUF_C_BUFFER_SIMPLE_CLEAR(&bytes);
    return value;
}

uint64_t link_hash_text(const char *text) {
    return hash(text, strlen(text));
}

/* The spares' kernel is in the list of kernels too, so its hash must differ or the two would cancel out in the XOR. */
uint64_t link_hash_spare_kernel(const char *digest) {
    return digest[0] ? 3 * link_hash_text(digest) : 0;
}

json_t *rounds_describe(const Rounds *rounds) {
    return JSON_OBJECT({"keys", json_count(rounds->keys)}, {"authority", json_count(rounds->authority)},
                       {"tokens", json_count(rounds->tokens)}, {"coordinator", json_count(rounds->coordinator)});
}

Rounds rounds_read(const json_t *json) {
    Rounds rounds = ROUNDS__INIT;

    rounds.keys = json_count_at(json, "keys");
    rounds.authority = json_count_at(json, "authority");
    rounds.tokens = json_count_at(json, "tokens");
    rounds.coordinator = json_count_at(json, "coordinator");
    return rounds;
}

const char *link_find_bad_spec_field(const SandboxSpec *message) {
    const MachineSettings machine = machine_settings_from_message(message);
    const struct {
        const char *name;
        bool good;
    } checks[] = {
        {"id", id_is_valid(message->id)},
        {"name", name_is_valid(message->name)},
        {"goal", protobuf_c_enum_descriptor_get_value(&sandbox_spec__goal__descriptor, (int)message->goal) != NULL},
        {"image", digest_is_valid(message->image)},
        {"kernel", digest_is_valid(message->kernel)},
        {"move", message->move >= 1 && message->move <= INT64_MAX},
        {"workload", strlen(message->workload) <= WORKLOAD_SIZE_MAX},
        {"drain_usec", message->drain_usec <= DRAIN_USEC_MAX},
        {"ancestors",
         strlen(message->ancestors) < ANCESTORS_SIZE && consists_of(message->ancestors, "0123456789abcdef,")},
    };

    ARRAY_FOREACH(check, checks, ELEMENTSOF(checks))
        if (!check->good)
            return check->name;
    return machine_settings_find_bad(&machine);
}

bool link_endpoint_is_valid(const char *endpoint) {
    const char *colon = strrchr(endpoint, ':');
    uint64_t port;

    return colon && colon > endpoint && parse_uint(colon + 1, &port) >= 0 && port <= UINT16_MAX &&
           consists_of(endpoint, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[]");
}
