#include "node-agent/gateway/filter/sandbox.h"

#include <sys/socket.h>

#include "lib/base/log.h"

/* Enough to ride out a late turn, and too little to show in a measurement. */
#define BANDWIDTH_BURST_SECONDS 0.05
#define BANDWIDTH_BURST_MIN 4096

#define RETRY_USEC (20 * USEC_PER_MSEC)

void filtered_sandbox_set_policy(FilteredSandbox *sandbox, const char *text) {
    Policy *policy = &sandbox->policy;
    double bytes_per_second;
    Error error;

    policy_done(policy);
    if (policy_parse(text, policy, &error) < 0) {
        log_warning("sandbox %s is cut off: %s", sandbox->id.hex, error.message);
        policy_parse("", policy, &error);
    }

    bytes_per_second = (double)policy->bits_per_second / 8;
    bucket_set(&sandbox->upload, bytes_per_second,
               MAX(bytes_per_second * BANDWIDTH_BURST_SECONDS, BANDWIDTH_BURST_MIN));
    bucket_set(&sandbox->download, bytes_per_second, sandbox->upload.burst);
    bucket_set(&sandbox->accepts, (double)policy->connections_per_second, (double)policy->connections_per_second);
    bucket_set(&sandbox->queries, (double)policy->queries_per_second, (double)policy->queries_per_second);
}

/* Connections over the rate wait in the kernel's queue, where they cost the filter nothing. */
int listener_accept(Listener *listener) {
    Bucket *accepts = &listener->sandbox->accepts;
    bool may = bucket_available(accepts, poller_now()) > 0;
    int fd = may ? accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1;

    if (fd >= 0)
        bucket_take(accepts, 1);
    else if (!may || errno != EAGAIN)
        poller_ask_turn(&listener->handler, RETRY_USEC);
    return fd;
}

void socket_reset(int *fd) {
    if (*fd >= 0)
        setsockopt(*fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1, .l_linger = 0}, sizeof(struct linger));
    closep(fd);
}
