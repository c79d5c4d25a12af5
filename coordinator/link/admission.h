/* Admits the keys of nodes that are enrolled or in quarantine, and no others. It is libzmq's ZAP handler.
 *
 * CURVE lets any key in while no handler is bound, so this opens before the port does, and the port
 * is told to refuse everyone if it is missing. */
#pragma once

#include "coordinator/model/fleet.h"
#include "lib/base/zmq-socket.h"

typedef struct Admission {
    ZmqSocket socket;
    const Fleet *fleet;
} Admission;

int admission_open(Admission *admission, sd_event *event, const Fleet *fleet, Error *error);
void admission_guard(ZmqSocket *port);

/* The node that sent a frame. Admission acts only at the handshake, so this is asked for every message. */
Node *admission_sender(const Admission *admission, zmq_msg_t *frame);
