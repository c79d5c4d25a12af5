/* Admits the keys of nodes that are enrolled or in quarantine, and no others. It is libzmq's ZAP handler.
 *
 * CURVE lets any key in while no handler is bound, so the gate opens before the port does, and the port
 * is told to refuse everyone if the gate is missing. */
#pragma once

#include "coordinator/fleet/fleet.h"
#include "lib/base/zmq-socket.h"

typedef struct Gate {
    ZmqSocket socket;
    const Fleet *fleet;
} Gate;

int gate_open(Gate *gate, sd_event *event, const Fleet *fleet, Error *error);
void gate_guard(ZmqSocket *port);

/* The node that sent a frame. The gate acts only at the handshake, so this is asked for every message. */
Node *gate_sender(const Gate *gate, zmq_msg_t *frame);
