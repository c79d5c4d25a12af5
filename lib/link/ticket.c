#include "lib/link/ticket.h"

static const char *const labels[] = {
    [TICKET_FOR_NODE] = "refit ticket v1",
    [TICKET_REFERRAL] = "refit referral v1",
    [TICKET_SANDBOX_KEY] = "refit sandbox key v1",
    [TICKET_PORT_KEY] = "refit port key v1",
};

TicketKeys ticket_keys_derive(const LinkKey *link_secret) {
    uint8_t seed[crypto_sign_SEEDBYTES];
    TicketKeys keys;

    crypto_kdf_derive_from_key(seed, sizeof(seed), 1, "ticketed", link_secret->bytes);
    crypto_sign_seed_keypair(keys.public, keys.secret, seed);
    sodium_memzero(seed, sizeof(seed));
    return keys;
}

static Buffer label(TicketPurpose purpose, const void *claims, size_t size) {
    Buffer text = BUFFER(2 * TICKET_SIZE_MAX);

    buffer_append(&text, labels[purpose], strlen(labels[purpose]) + 1);
    buffer_append(&text, claims, size);
    return text;
}

/* The signature, and then the claims. */
Buffer ticket_sign(const TicketKeys *keys, TicketPurpose purpose, const TicketClaims *claims) {
    _cleanup_buffer_ Buffer packed = message_pack(claims), text = label(purpose, packed.data, packed.size);
    Buffer ticket = BUFFER(TICKET_SIZE_MAX);
    uint8_t signature[crypto_sign_BYTES];

    crypto_sign_detached(signature, NULL, (const uint8_t *)text.data, text.size, keys->secret);
    buffer_append(&ticket, signature, sizeof(signature));
    buffer_append(&ticket, packed.data, packed.size);
    return ticket;
}

TicketClaims *ticket_open(const uint8_t *public_key, TicketPurpose purpose, ProtobufCBinaryData ticket) {
    _cleanup_buffer_ Buffer text = {0};
    const uint8_t *claims;

    if (ticket.len < crypto_sign_BYTES || ticket.len > TICKET_SIZE_MAX)
        return NULL;

    claims = ticket.data + crypto_sign_BYTES;
    text = label(purpose, claims, ticket.len - crypto_sign_BYTES);
    if (crypto_sign_verify_detached(ticket.data, (const uint8_t *)text.data, text.size, public_key) != 0)
        return NULL;

    return message_unpack(&ticket_claims__descriptor, claims, ticket.len - crypto_sign_BYTES);
}

Digest ticket_digest_spec(const TaskSpec *spec) {
    _cleanup_buffer_ Buffer packed = message_pack(spec);

    return digest_of(packed.data, packed.size);
}
