#include "node-agent/gateway/broker/keys.h"

#include <sodium.h>
#include <sys/mman.h>

#include "lib/base/log.h"
#include "lib/base/map.h"
#include "lib/base/text.h"
#include "lib/secret/seal.h"
#include "node-agent/gateway/poller.h"

/* After this long, a server has surely read a request's key, even if it has not answered yet. */
#define OLDER_IN_USE_USEC (10 * USEC_PER_SEC)

static Unsealer *unsealer;
static Map current;  /* by secret */
static Vector older; /* those that were replaced while in use */
static usec_t lease_usec;
static uint64_t last_delivery;

/* sodium_malloc() tries to lock too, but does not say if it could not. */
static void *allocate_locked(size_t size) {
    size_t aligned = (size + 15) / 16 * 16;
    void *memory = must(sodium_malloc(aligned));

    if (mlock2(memory, aligned, 0) < 0)
        sodium_free(TAKE_PTR(memory));
    return memory;
}

int keys_start(Error *error) {
    unsealer = allocate_locked(sizeof(Unsealer));
    if (!unsealer)
        return error_set(error, -ENOMEM, "the broker cannot lock memory; raise the agent's limit of locked memory");

    unsealer_init(unsealer);
    return 0;
}

Key *key_reference(Key *key) {
    key->references++;
    return key;
}

void key_release(Key *key) {
    if (!key || --key->references > 0)
        return;

    sodium_free(key->needles);
    terms_done(&key->terms);
    free(key);
}
DEFINE_CLEANUP(Key *, key_release)

static int open_value(const ProtobufCBinaryData *sealed, Key *key, Error *error) {
    size_t length = sealed->len - MIN(sealed->len, SEAL_OVERHEAD);

    if (length == 0 || length > SECRET_VALUE_MAX)
        return error_set(error, -EBADMSG, "its value has a wrong size");

    key->needles = allocate_locked(needles_size(length));
    if (!key->needles)
        return error_set(error, -ENOMEM, "it cannot be locked in memory; raise the agent's limit of locked memory");
    if (unseal(unsealer, sealed->data, sealed->len, (uint8_t *)key->needles->room) < 0)
        return error_set(error, -EBADMSG, "it was not sealed for this broker");

    key->needles->room[length] = '\0';
    return secret_check_value(key_value(key), error);
}

static int open_key(const SealedKey *sealed, Key *key, Error *error) {
    int r;

    r = terms_parse(sealed->terms, &key->terms, error);
    if (r < 0)
        return r;

    return open_value(&sealed->value, key, error);
}

int keys_take(const SealedKey *sealed, Error *error) {
    _cleanup_(key_releasep) Key *key = key_reference(new0(Key));
    Key *old = map_get(&current, sealed->secret);
    int r;

    if (old && streq(old->id.hex, sealed->id))
        return 0;

    STRING_COPY(key->secret, sealed->secret);
    STRING_COPY(key->id.hex, sealed->id);
    r = open_key(sealed, key, error);
    if (r < 0)
        return error_prefix(error, r, "cannot take secret %s", key->secret);

    needles_prepare(key->needles);
    if (old) {
        old->replaced_usec = poller_now();
        vector_push(&older, map_remove(&current, old->secret));
    }
    map_put(&current, key->secret, key_reference(key));
    return 0;
}

static void keep_only(char *const *ids, size_t count) {
    for (size_t i = current.count; i-- > 0;) {
        const Key *key = current.entries[i].value;
        bool is_kept = false;

        ARRAY_FOREACH(id, ids, count)
            is_kept |= streq(*id, key->id.hex);
        if (!is_kept)
            key_release(map_remove(&current, key->secret));
    }
}

void keys_end_delivery(uint64_t delivery, char *const *ids, size_t count) {
    last_delivery = delivery;
    keep_only(ids, count);
}

void keys_set_lease(usec_t until) {
    lease_usec = until;
}

Key *keys_find(const char *secret) {
    return poller_now() < lease_usec ? map_get(&current, secret) : NULL;
}

void key_note_answer(Key *key) {
    if (--key->unanswered == 0 && key->replaced_usec > 0)
        keys_report();
}

static void drop_lapsed(void) {
    if (current.count > 0 && poller_now() >= lease_usec) {
        log_warning("the lease on this node's keys has ended; brokering stops until the coordinator is back");
        keep_only(NULL, 0);
    }

    for (size_t i = older.count; i-- > 0;) {
        Key *key = older.items[i];

        if (key->unanswered == 0 || poller_now() > key->replaced_usec + OLDER_IN_USE_USEC) {
            vector_remove_at(&older, i);
            key_release(key);
        }
    }
}

void keys_report(void) {
    _cleanup_strings_ Vector held = {0};
    BrokerReport report = BROKER_REPORT__INIT;
    FromBroker message = FROM_BROKER__INIT;

    drop_lapsed();
    MAP_FOREACH(Key, key, &current) {
        HeldKey item = HELD_KEY__INIT;

        item.secret = key->secret;
        item.id = key->id.hex;
        VECTOR_FOREACH(const Key, old, &older)
            item.older_in_use |= streq(old->secret, key->secret);
        vector_push(&held, xmemdup(&item, sizeof(item)));
    }

    report.public_key = (ProtobufCBinaryData){.len = sizeof(unsealer->last.broker), .data = unsealer->last.broker};
    report.delivery = last_delivery;
    report.keys = (HeldKey **)held.items;
    report.n_keys = held.count;
    message.report = &report;
    gateway_send(GATEWAY_CONTROL_FD, &message, NULL);
}
