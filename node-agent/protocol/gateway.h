/* What the agent and the gateway's two processes agree on, beside the messages in filter.proto and broker.proto. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/fd-passing.h"
#include "proto/broker.pb-c.h"
#include "proto/filter.pb-c.h"

#define FILTER_PROGRAM "refit-gateway"
#define BROKER_PROGRAM "refit-broker"
#define GATEWAY_CONTROL_FD 3

/* The descriptors of an ATTACH. The sockets listen in that VM's network namespace. */
enum {
    ATTACH_PROXY,
    ATTACH_DNS_UDP,
    ATTACH_DNS_TCP,
    ATTACH_NAMES, /* the sandbox's stand-ins: a name a line, for appending */
    ATTACH_FD_COUNT,
};

/* `fds` may be NULL. */
int gateway_send(int fd, const void *message, const Fds *fds);

/* -EAGAIN if there is none now. */
int gateway_receive(int fd, const ProtobufCMessageDescriptor *descriptor, void *ret_message, Fds *ret_fds);
