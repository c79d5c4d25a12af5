/* The gateway's event loop, straight on epoll. sd-event goes back to the kernel after each event, and a proxy cannot
 * afford that. Everything is edge-triggered, and whoever stops early asks for another turn. */
#pragma once

#include <sys/epoll.h>

#include "lib/base/clock.h"

typedef struct Handler {
    /* `events` is 0 on a turn that it asked for. */
    void (*act)(struct Handler *handler, uint32_t events);
    usec_t turn_usec;
    bool wants_turn;
} Handler;

#define CONTAINER_OF(handler, type, member) ((type *)((char *)(handler)-offsetof(type, member)))

void poller_watch(int fd, Handler *handler);

/* For a library's descriptor: level-triggered, for these events. With none, any watch ends. */
void poller_watch_level(int fd, Handler *handler, uint32_t events);

/* Turns that are due come in the order asked for. One that is asked for already stays as it is. */
void poller_ask_turn(Handler *handler, usec_t delay);

/* The handler is not called again. Its memory may be read until the round ends, so free it with poller_free_later(). */
void poller_retire(Handler *handler);
void poller_free_later(void *memory);

/* As of the start of this round. */
usec_t poller_now(void);

_Noreturn void poller_run(void);
