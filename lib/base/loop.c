#include "lib/base/loop.h"

#include <signal.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/process.h"

#define ACCURACY_USEC USEC_PER_MSEC

/* These calls fail only when the machine is out of memory or descriptors. */
static void check(int r) {
    if (r >= 0)
        return;

    log_error("the event loop failed: %s", strerror(-r));
    _exit(EXIT_FAILURE);
}

sd_event *loop_new(void) {
    sd_event *event = NULL;
    sigset_t stops;

    process_raise_file_limit();

    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    sigprocmask(SIG_BLOCK, &stops, NULL);

    check(sd_event_new(&event));
    check(sd_event_add_signal(event, NULL, SIGTERM, NULL, NULL));
    check(sd_event_add_signal(event, NULL, SIGINT, NULL, NULL));
    check(sd_event_set_watchdog(event, true));
    return event;
}

void loop_run(sd_event *event) {
    int status;

    sd_notify(false, "READY=1");
    status = sd_event_loop(event);
    check(status);
    _exit(status);
}

static int on_event(sd_event_source *source, void *userdata) {
    Watch *watch = userdata;

    watch->callback(watch->userdata);
    return 0;
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    return on_event(source, userdata);
}

static int on_time(sd_event_source *source, uint64_t usec, void *userdata) {
    Watch *watch = userdata;

    if (watch->interval_usec > 0)
        watch_arm(watch, watch->interval_usec);
    return on_event(source, watch);
}

void watch_fd(Watch *watch, sd_event *event, int fd, Callback callback, void *userdata) {
    *watch = (Watch){.callback = callback, .userdata = userdata};
    check(sd_event_add_io(event, &watch->source, fd, EPOLLIN, on_io, watch));
}

void watch_set_writable(Watch *watch, bool also_when_writable) {
    watch_set_events(watch, true, also_when_writable);
}

void watch_set_events(Watch *watch, bool when_readable, bool when_writable) {
    check(sd_event_source_set_io_events(watch->source, (when_readable ? EPOLLIN : 0) | (when_writable ? EPOLLOUT : 0)));
}

void watch_timer(Watch *watch, sd_event *event, Callback callback, void *userdata) {
    *watch = (Watch){.callback = callback, .userdata = userdata};
    check(sd_event_add_time(event, &watch->source, CLOCK_MONOTONIC, UINT64_MAX, ACCURACY_USEC, on_time, watch));
}

void watch_arm(Watch *watch, usec_t delay) {
    /* With no delay, use a time long past: sd-event may put off a time of "now" by up to the accuracy. */
    check(sd_event_source_set_time(watch->source, delay > 0 ? now_monotonic() + delay : 0));
    watch_trigger(watch);
}

void watch_every(Watch *watch, sd_event *event, usec_t interval, Callback callback, void *userdata) {
    watch_timer(watch, event, callback, userdata);
    watch->interval_usec = interval;
    watch_arm(watch, interval);
}

void watch_deferred(Watch *watch, sd_event *event, Callback callback, void *userdata) {
    /* A timer that is already due, and not a defer source: sd-event would run one of those again and again
     * ahead of everything else for as long as it triggered itself. */
    watch_timer(watch, event, callback, userdata);
    check(sd_event_source_set_enabled(watch->source, SD_EVENT_OFF));
    check(sd_event_source_set_time(watch->source, 1));
}

void watch_trigger(Watch *watch) {
    if (watch->source)
        check(sd_event_source_set_enabled(watch->source, SD_EVENT_ONESHOT));
}

void watch_stop(Watch *watch) {
    sd_event_source_disable_unref(TAKE_PTR(watch->source));
}
