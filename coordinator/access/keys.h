/* The coordinator's own keys. None of them can sign a kernel.
 *
 * They are a record in the database, so that a change of them commits with what caused it. */
#pragma once

#include "coordinator/model/fleet.h"
#include "lib/client/token.h"
#include "lib/link/link.h"
#include "lib/link/ticket.h"

typedef struct Keys {
    /* Set by the caller. */
    Fleet *fleet;
    const Vector *tls_names; /* beside loopback and this host's name */

    Pin pin;
    LinkKey link_secret;
    uint8_t session_key[crypto_auth_KEYBYTES]; /* derived from that */
    TicketKeys tickets;                        /* so are these */
} Keys;

/* Makes them if the fleet has none. */
int keys_load(Keys *keys, Error *error);

/* The old one vouches for the new; see succession.h. */
int keys_replace_certificate(Keys *keys, Error *error);
int keys_replace_link_key(Keys *keys, Error *error);

/* Writes the certificate into the current folder, for clients that verify in the usual way. */
int keys_export_certificate(const Keys *keys, Error *error);
