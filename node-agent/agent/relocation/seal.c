#include "node-agent/agent/relocation/seal.h"

#include <sodium.h>

#include "lib/base/base64.h"

/* The nonce comes first. */
#define OVERHEAD (crypto_box_NONCEBYTES + crypto_box_MACBYTES)

Buffer cargo_seal(const Cargo *cargo, const LinkKey *secret, const char *peer) {
    _cleanup_buffer_ Buffer plain = message_pack(cargo);
    _cleanup_free_ uint8_t *box = xcalloc(OVERHEAD + plain.size, 1);
    Buffer sealed = BUFFER(OVERHEAD + plain.size);
    LinkKey key;

    randombytes_buf(box, crypto_box_NONCEBYTES);
    if (base64_decode_exact(peer, &key, sizeof(key)) >= 0 &&
        crypto_box_easy(box + crypto_box_NONCEBYTES, (const uint8_t *)plain.data, plain.size, box, key.bytes,
                        secret->bytes) == 0)
        buffer_append(&sealed, box, OVERHEAD + plain.size);
    return sealed;
}

Cargo *cargo_open(ProtobufCBinaryData sealed, const LinkKey *secret, const char *peer) {
    _cleanup_free_ uint8_t *plain = xcalloc(sealed.len + 1, 1);
    LinkKey key;

    if (sealed.len < OVERHEAD || base64_decode_exact(peer, &key, sizeof(key)) < 0 ||
        crypto_box_open_easy(plain, sealed.data + crypto_box_NONCEBYTES, sealed.len - crypto_box_NONCEBYTES,
                             sealed.data, key.bytes, secret->bytes) != 0)
        return NULL;
    return message_unpack(&cargo__descriptor, plain, sealed.len - OVERHEAD);
}
