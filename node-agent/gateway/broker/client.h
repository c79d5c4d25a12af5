/* A guest's TLS connection to a host that has a secret. It carries one exchange at a time. */
#pragma once

#include <gnutls/gnutls.h>

#include "lib/base/buffer.h"
#include "node-agent/gateway/broker/account.h"
#include "node-agent/gateway/handoff.h"

/* A server is read no further while this much waits for the guest. */
#define CLIENT_BACKLOG_MAX (64 * KIB)

typedef enum ClientStage {
    CLIENT_SHAKING_HANDS,
    CLIENT_SERVING,
    CLIENT_CLOSING,   /* in good order, once all has been sent */
    CLIENT_LINGERING, /* until the guest closes: a reset could make it lose the end of the reply */
    CLIENT_BREAKING,  /* so that the guest can tell that a reply is not whole */
} ClientStage;

typedef struct Client {
    LIST_ENTRY(Client) link;
    Handler handler;
    Account *account;
    Handoff handoff;
    char *origin;   /* NAME:PORT */
    size_t address; /* the one in the handoff to dial */

    int fd;
    int filter_fd; /* -1 unless `fd` is the guest's own; see handoff.h */
    Handler filter_handler;

    gnutls_session_t tls;
    gnutls_certificate_credentials_t carried_credentials; /* may be NULL */
    ClientStage stage;
    bool may_read;                /* from TLS */
    bool is_drained, has_hung_up; /* the socket */
    usec_t active_usec;

    Buffer raw, in, out;
    size_t raw_offset, in_offset, out_offset;
    struct Exchange *exchange;
} Client;
