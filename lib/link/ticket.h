/* Tickets: the coordinator's signed word that a task may be started, or gone on with. */
#pragma once

#include <sodium.h>

#include "lib/base/digest.h"
#include "lib/link/link.h"

#define TICKET_USEC (5 * USEC_PER_MINUTE)
#define TICKET_SIZE_MAX KIB

/* The purpose is signed too, so that one cannot pass for the other. */
typedef enum TicketPurpose {
    TICKET_FOR_NODE,    /* an edge shows it to a node */
    TICKET_REFERRAL,    /* a client shows it to an edge, in the place of its token */
    TICKET_SANDBOX_KEY, /* the same, for any task in one sandbox and for as long as the token lasts */
    TICKET_PORT_KEY,    /* the same, but only to visit that sandbox's ports */
} TicketPurpose;

typedef struct TicketKeys {
    uint8_t public[crypto_sign_PUBLICKEYBYTES], secret[crypto_sign_SECRETKEYBYTES];
} TicketKeys;

TicketKeys ticket_keys_derive(const LinkKey *link_secret);

Buffer ticket_sign(const TicketKeys *keys, TicketPurpose purpose, const TicketClaims *claims);

/* NULL unless the signature holds. */
TicketClaims *ticket_open(const uint8_t *public_key, TicketPurpose purpose, ProtobufCBinaryData ticket);

Digest ticket_digest_spec(const TaskSpec *spec);
