/* The gateway's event loop, straight on epoll. sd-event goes back to the kernel after each event, and a proxy cannot
 * afford that. Everything is edge-triggered, and whoever stops early asks for another turn. */
#pragma once

#include <sys/epoll.h>

#include "lib/base/clock.h"

typedef struct Actor {
    /* `events` is 0 on a turn that it asked for. */
    void (*act)(struct Actor *actor, uint32_t events);
    usec_t turn_usec;
    bool wants_turn;
} Actor;

#define ACTOR_OWNER(actor, type, member) ((type *)((char *)(actor)-offsetof(type, member)))

void poller_watch(int fd, Actor *actor);

/* For a library's descriptor: level-triggered, for these events. With none, any watch ends. */
void poller_watch_level(int fd, Actor *actor, uint32_t events);

/* Turns that are due come in the order asked for. One that is asked for already stays as it is. */
void poller_ask_turn(Actor *actor, usec_t delay);

/* It is not called again. Its memory may be needed until the round ends, so give that to poller_free_later(). */
void poller_retire(Actor *actor);
void poller_free_later(void *memory);

/* As of the start of this round. */
usec_t poller_now(void);

_Noreturn void poller_run(void);
