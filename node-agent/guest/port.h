/* The guest's end of the channel: a virtio-serial port, or under Firecracker the latest vsock connection. One half of
 * refit-init has it at a time. It is watched edge-triggered, because it reads as always ready while the agent is
 * away. */
#pragma once

#include "lib/base/error.h"
#include "proto/guest-channel.h"
#include "proto/guest.pb-c.h"

typedef struct Port {
    int fd; /* non-blocking; -1 until the agent has connected */
    int listen_fd;
    int epoll_fd;
    GuestChannel channel;
    uint64_t connection; /* of the last order */
} Port;

/* One that is not open yet. Its descriptors will join `epoll_fd`. */
Port port_make(int epoll_fd);
int port_open(Port *port, Error *error);

/* Takes descriptors that are open already. Either may be -1. */
void port_adopt(Port *port, int fd, int listen_fd);
void port_close(Port *port);

static inline bool port_is_open(const Port *port) {
    return port->fd >= 0 || port->listen_fd >= 0;
}

/* Calls `on_message` with each ToGuest that has arrived. */
void port_receive(Port *port, void (*on_message)(const void *message, void *userdata), void *userdata);

/* Call it for each order, before the status that answers it. */
void port_note_order(Port *port, const GuestOrder *order);
void port_queue_status(Port *port, GuestStatus *status);
void port_flush(Port *port);
