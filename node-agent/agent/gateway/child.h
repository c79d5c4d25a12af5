/* Keeps one of the gateway's two processes running: starts it through the root half, reads its messages, and replaces
 * it when it ends or stops answering. */
#pragma once

#include "lib/base/loop.h"
#include "node-agent/protocol/gateway.h"
#include "node-agent/protocol/root.h"

typedef struct ChildKind {
    const char *name;
    RootVerb verb;
    const ProtobufCMessageDescriptor *descriptor; /* of what it sends */

    void (*on_start)(void *owner);
    void (*on_loss)(void *owner);
    void (*on_room)(void *owner); /* child_send() may work again */

    /* Returns true if the message is the answer to a ping. */
    bool (*on_message)(const void *message, void *owner);
} ChildKind;

typedef struct Child {
    /* Set by the caller. */
    const ChildKind *kind;
    void *owner;
    sd_event *event;
    int root_fd;

    int fd; /* negative while there is no process */
    Watch watch;
    usec_t restart_usec;
    unsigned silent_ticks, failures;

    Error problem; /* for the node's report, for a while */
    usec_t problem_usec;
} Child;

int child_start(Child *child, Error *error);

/* False if there is no process, or no room. `fds` may be NULL. */
bool child_send(Child *child, const void *message, const Fds *fds);

/* About once a second. True if the caller should now ping it. */
bool child_tick(Child *child);

void child_complain(Child *child, const char *format, ...) _printf_(2, 3);
