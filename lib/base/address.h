/* An address to listen on: "127.0.0.1:7440" or "[::]:7440". */
#pragma once

#include <netinet/in.h>

#include "lib/base/error.h"

typedef struct Address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
    char host[INET6_ADDRSTRLEN]; /* with no brackets */
    uint16_t port;
} Address;

int address_parse(const char *text, Address *ret);

/* A non-blocking listening socket. */
int address_listen(const Address *address, Error *error);

bool socket_is_from_loopback(int fd);
