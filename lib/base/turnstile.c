#include "lib/base/turnstile.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#define ACCEPTS_PER_TURN 8
#define WASTE_PER_SECOND 10
#define QUEUE_INTERVAL_USEC (50 * USEC_PER_MSEC)
#define CONTEST_USEC (5 * USEC_PER_SEC)

static bool is_flooder(const Turnstile *turnstile, uint16_t origin) {
    return !throttle_is_open(&turnstile->waste[origin], now_monotonic());
}

static bool is_contested(const Turnstile *turnstile) {
    return now_monotonic() < turnstile->contested_until_usec;
}

/* The debt has a ceiling, so an address is forgiven soon after its flood ends. */
void turnstile_note_waste(Turnstile *turnstile, uint16_t origin) {
    usec_t now = now_monotonic();

    if (throttle_is_open(&turnstile->waste[origin], now + THROTTLE_BURST_USEC))
        throttle_charge(&turnstile->waste[origin], 1, WASTE_PER_SECOND, now);
}

void turnstile_note_service(Turnstile *turnstile, uint16_t origin) {
    if (!is_flooder(turnstile, origin))
        turnstile->contested_until_usec = now_monotonic() + CONTEST_USEC;
}

static int take_first(Turnstile *turnstile) {
    turnstile->count--;
    return turnstile->queue[TAKE_VALUE(turnstile->first, (turnstile->first + 1) % TURNSTILE_QUEUE_MAX)];
}

static void on_turn(void *userdata) {
    Turnstile *turnstile = userdata;

    if (turnstile->count > 0)
        turnstile->on_connection(take_first(turnstile), turnstile->userdata);
    if (turnstile->count > 0)
        watch_arm(&turnstile->timer, is_contested(turnstile) ? QUEUE_INTERVAL_USEC : 0);
}

static void enqueue(Turnstile *turnstile, int fd) {
    if (turnstile->count == 0)
        watch_arm(&turnstile->timer, QUEUE_INTERVAL_USEC);
    if (turnstile->count == TURNSTILE_QUEUE_MAX)
        close(take_first(turnstile));
    turnstile->queue[(turnstile->first + turnstile->count++) % TURNSTILE_QUEUE_MAX] = fd;
}

static void on_arrival(void *userdata) {
    Turnstile *turnstile = userdata;

    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(turnstile->listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

        /* When descriptors run out, the queue gives its own up first. */
        if (fd < 0 && errno == EMFILE && turnstile->count > 0)
            close(take_first(turnstile));
        if (fd < 0)
            break;

        if (is_contested(turnstile) && is_flooder(turnstile, socket_origin(fd)))
            enqueue(turnstile, fd);
        else
            turnstile->on_connection(fd, turnstile->userdata);
    }
}

void turnstile_start(Turnstile *turnstile, sd_event *event) {
    fcntl(turnstile->listen_fd, F_SETFL, O_NONBLOCK);
    watch_fd(&turnstile->io, event, turnstile->listen_fd, on_arrival, turnstile);
    watch_timer(&turnstile->timer, event, on_turn, turnstile);
}

void turnstile_stop(Turnstile *turnstile) {
    watch_stop(&turnstile->io);
    watch_stop(&turnstile->timer);
    while (turnstile->count > 0)
        close(take_first(turnstile));
    closep(&turnstile->listen_fd);
}
