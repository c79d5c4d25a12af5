#include "coordinator/secrets/delivery.h"

#include <sodium.h>

#include "coordinator/secrets/holdings.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

uint64_t delivery_hash(const Node *node) {
    uint64_t hash;

    if (!node->report || !node->report->broker)
        return 0;

    memcpy(&hash, node->report->broker->public_key.data, sizeof(hash));
    MAP_FOREACH(const Holding, holding, &node->holdings)
        hash ^= holding_is_wanted(holding) ? link_hash_text(holding->secret->id) : 0;
    return hash;
}

SealedKeys *delivery_seal(const Vault *vault, Node *node) {
    _cleanup_strings_ Vector list = {0}, boxes = {0};
    SealedKeys keys = SEALED_KEYS__INIT;

    randombytes_buf(&node->delivery, sizeof(node->delivery));
    keys.delivery = node->delivery;
    keys.public_key = node->report->broker->public_key;
    MAP_FOREACH(const Holding, holding, &node->holdings) {
        const Secret *secret = holding->secret;
        _cleanup_(text_wipep) char *value = holding_is_wanted(holding) ? vault_decrypt(vault, secret) : NULL;
        SealedKey key = SEALED_KEY__INIT;

        if (!value)
            continue;

        key.secret = secret->name;
        key.id = secret->id;
        key.terms = secret->terms;
        key.value.len = strlen(value) + SEAL_OVERHEAD;
        vector_push(&boxes, key.value.data = xcalloc(1, key.value.len));
        if (seal(&node->sealer, keys.public_key.data, value, key.value.data) == 0)
            vector_push(&list, xmemdup(&key, sizeof(key)));
    }

    keys.keys = (SealedKey **)list.items;
    keys.n_keys = list.count;
    return message_clone(&keys);
}
