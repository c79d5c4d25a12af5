/* libmicrohttpd 0.9.75 tries a stalled TLS handshake again on every turn, so one slow client would use up a core. This
 * suspends such a connection until more of it has arrived. */
#pragma once

#include "lib/base/loop.h"
#include "lib/base/vector.h"

struct MHD_Connection;

typedef struct Handshakes {
    sd_event *event;
    Watch *wake; /* the timer that runs the server */
    Vector all;
} Handshakes;

void handshakes_add(Handshakes *handshakes, struct MHD_Connection *connection);

/* When it closes. Takes one that is not among them. */
void handshakes_forget(Handshakes *handshakes, const struct MHD_Connection *connection);

/* After each turn of the server. */
void handshakes_suspend_stalled(Handshakes *handshakes);

/* Before the server stops. */
void handshakes_done(Handshakes *handshakes);
