/* Messages with descriptors attached, over a Unix socket. */
#pragma once

#include <sys/types.h>

#include "lib/base/base.h"

#define FDS_MAX 4

typedef struct Fds {
    int items[FDS_MAX];
    size_t count;
} Fds;

/* Sends all of the message or fails. `fds` may be NULL, and stays the caller's. */
int send_with_fds(int socket_fd, const void *data, size_t size, const Fds *fds);

/* Gives the size of a packet of up to `size` bytes. */
ssize_t receive_packet(int socket_fd, void *data, size_t size, Fds *ret_fds);

/* Takes a message of exactly `size` bytes. -ECONNRESET when the peer has gone. */
int receive_with_fds(int socket_fd, void *data, size_t size, Fds *ret_fds);

void fds_done(Fds *fds);
