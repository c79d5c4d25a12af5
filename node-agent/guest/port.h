/* The guest's end of the channel: a virtio-serial port, or under Firecracker the latest vsock connection. */
#pragma once

#include "lib/base/error.h"

typedef struct Port {
    int fd; /* non-blocking; -1 until the agent has connected */
    int listen_fd;
    int epoll_fd;
} Port;

/* Both descriptors join `epoll_fd`, edge-triggered. */
int port_open(Port *port, int epoll_fd, Error *error);

/* Takes a new connection, if there is one, in the place of the last. */
void port_accept(Port *port);
