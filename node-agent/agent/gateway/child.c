#include "node-agent/agent/gateway/child.h"

#include <stdarg.h>
#include <stdio.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "proto/message.h"

#define SILENT_TICKS_MAX 10
#define PROBLEM_SHOWN_USEC (10 * USEC_PER_MINUTE)

void child_complain(Child *child, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(child->problem.message, ERROR_MESSAGE_SIZE / 2, format, arguments);
    va_end(arguments);

    log_warning("%s", text_disarm(child->problem.message));
    child->problem_usec = now_monotonic();
}

bool child_send(Child *child, const void *message, const Fds *fds) {
    int r = child->fd < 0 ? -ENOTCONN : gateway_send(child->fd, message, fds);

    if (r == -EAGAIN)
        watch_set_writable(&child->watch, true);
    return r >= 0;
}

static void lose(Child *child, const char *how) {
    watch_stop(&child->watch);
    closep(&child->fd);

    child->restart_usec = now_monotonic() + (child->failures > 0 ? backoff_usec(child->failures, USEC_PER_MINUTE) : 0);
    child->failures++;
    child_complain(child, "the %s %s, which cut the sandboxes' connections; it is being restarted", child->kind->name,
                   how);
    child->kind->on_loss(child->owner);
}

static void on_ready(void *userdata) {
    _cleanup_message_ ProtobufCMessage *message = NULL;
    _cleanup_(fds_done) Fds unwanted = {0};
    Child *child = userdata;
    int r = gateway_receive(child->fd, child->kind->descriptor, &message, &unwanted);

    if (r == -EAGAIN) {
        watch_set_writable(&child->watch, false);
        child->kind->on_room(child->owner);
    } else if (r < 0)
        lose(child, "ended");
    else if (child->kind->on_message(message, child->owner))
        child->silent_ticks = child->failures = 0;
}

int child_start(Child *child, Error *error) {
    Fds fds = {0};
    int r = root_call(child->root_fd, &(RootRequest){.verb = child->kind->verb, .vm = id_random()}, NULL, NULL, &fds,
                      error);

    child->fd = r < 0 ? -1 : fds.items[0];
    if (r < 0)
        return r;

    child->silent_ticks = 0;
    watch_fd(&child->watch, child->event, child->fd, on_ready, child);
    child->kind->on_start(child->owner);
    return 0;
}

bool child_tick(Child *child) {
    Error error;

    if (now_monotonic() > child->problem_usec + PROBLEM_SHOWN_USEC)
        child->problem = (Error){0};

    /* A process that hangs might go on under a policy that has been replaced. Starting another one kills it. */
    if (child->fd >= 0 && ++child->silent_ticks > SILENT_TICKS_MAX)
        lose(child, "stopped answering");
    if (child->fd >= 0)
        return true;

    if (now_monotonic() >= child->restart_usec && child_start(child, &error) < 0) {
        child->restart_usec = now_monotonic() + backoff_usec(child->failures++, USEC_PER_MINUTE);
        child_complain(child, "cannot start the %s: %s", child->kind->name, error.message);
    }
    return false;
}
