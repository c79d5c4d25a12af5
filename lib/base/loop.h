/* A daemon's event loop, over sd-event. Daemons end by exiting, with nothing to tidy: they must survive
 * a kill at any moment anyway, and one way of stopping gets more use than two. */
#pragma once

#include <systemd/sd-event.h>

#include "lib/base/clock.h"

typedef void (*Callback)(void *userdata);

/* Ends on SIGTERM and SIGINT, and feeds systemd's watchdog. Call it before starting any thread. */
sd_event *loop_new(void);

/* Tells systemd that the daemon is ready, and exits when the loop ends. */
_Noreturn void loop_run(sd_event *event);

/* A source that calls back with no arguments but `userdata`. Zeroed, it is inert. */
typedef struct Watch {
    sd_event_source *source;
    Callback callback;
    void *userdata;
    usec_t interval_usec;
} Watch;

/* Calls back while `fd` is readable. The caller still owns `fd`, and closes it after watch_stop(). */
void watch_fd(Watch *watch, sd_event *event, int fd, Callback callback, void *userdata);
void watch_set_writable(Watch *watch, bool also_when_writable);
void watch_set_events(Watch *watch, bool when_readable, bool when_writable);

void watch_every(Watch *watch, sd_event *event, usec_t interval, Callback callback, void *userdata);

/* Calls back once for each watch_trigger(), or for several that came before it could run. */
void watch_deferred(Watch *watch, sd_event *event, Callback callback, void *userdata);
void watch_trigger(Watch *watch);

/* Calls back once, after the delay that watch_arm() last set. */
void watch_timer(Watch *watch, sd_event *event, Callback callback, void *userdata);
void watch_arm(Watch *watch, usec_t delay);

void watch_stop(Watch *watch);
