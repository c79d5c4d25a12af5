/* The keys that this node holds. They come sealed for a key pair that lasts as long as the process, are opened only
 * into locked memory, and are wiped when their lease ends. */
#pragma once

#include "lib/base/digest.h"
#include "node-agent/gateway/broker/scrub.h"
#include "node-agent/protocol/gateway.h"

typedef struct Key {
    char secret[NAME_LENGTH_MAX + 1];
    Id id;
    Terms terms;
    Needles *needles;

    unsigned references;
    unsigned unanswered; /* requests that carry it, and whose reply has not begun */
    usec_t replaced_usec;
} Key;

int keys_start(Error *error);

int keys_take(const SealedKey *sealed, Error *error);

/* Keeps only the keys with these ids. */
void keys_end_delivery(uint64_t delivery, char *const *ids, size_t count);
void keys_set_lease(usec_t until);

/* The current version, or NULL. */
Key *keys_find(const char *secret);

static inline const char *key_value(const Key *key) {
    return key->needles->room;
}

Key *key_reference(Key *key);
void key_release(Key *key);

/* For a request that was counted in `unanswered`. */
void key_note_answer(Key *key);

/* Wipes the keys whose lease has ended, and reports the rest to the agent. */
void keys_report(void);
