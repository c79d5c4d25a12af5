/* Accepts a server's connections, so that a flood of them cannot take its time from others.
 *
 * A handshake costs a millisecond. An address that wastes many is a flooder, and its connections queue for a few turns
 * a second, for as long as some other address is being served. With nobody else there, as behind a load balancer,
 * none has to queue. */
#pragma once

#include "lib/base/loop.h"
#include "lib/base/strangers.h"
#include "lib/base/throttle.h"

#define TURNSTILE_QUEUE_MAX 4096

typedef struct Turnstile {
    int listen_fd;
    void (*on_connection)(int fd, void *userdata); /* takes it */
    void *userdata;

    Watch io, timer;
    Throttle waste[STRANGER_ORIGINS];
    usec_t contested_until_usec;
    int queue[TURNSTILE_QUEUE_MAX];
    size_t first, count;
} Turnstile;

/* The caller has filled in the first group of fields. */
void turnstile_start(Turnstile *turnstile, sd_event *event);

/* Closes the listener too. */
void turnstile_stop(Turnstile *turnstile);

/* A connection from there ended without ever being of use. */
void turnstile_note_waste(Turnstile *turnstile, uint16_t origin);
void turnstile_note_service(Turnstile *turnstile, uint16_t origin);
