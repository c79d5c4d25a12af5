/* Passes the port between the two halves of refit-init. Each listens on a socket of its own, and a connection lasts
 * for one handover. So while the inner half waits to be saved, none of its descriptors leads out of its tree. */
#pragma once

#include "node-agent/guest/port.h"

typedef enum Half {
    HALF_OUTER,
    HALF_INNER,
} Half;

/* Gives the socket on which this half takes handovers. */
int handover_listen(Half half, Error *error);

/* Closes the port. With NULL for that, only the message goes. */
int handover_send(Half receiver, Handover *message, Port *port, Error *error);

/* NULL if there was no connection, or one from a process other than `sender`. The sender has closed the port by the
 * time that this returns. Free the message with message_free(). */
Handover *handover_receive(int listen_fd, pid_t sender, Port *port);
