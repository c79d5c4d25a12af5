#include "node-agent/gateway/poller.h"

#include <sys/socket.h>

#include "lib/base/vector.h"

#define EVENTS_PER_ROUND 256

static int epoll_fd = -1;
static usec_t now;
static Vector waiting, garbage;

void poller_watch(int fd, Handler *handler) {
    if (epoll_fd < 0)
        epoll_fd = epoll_create1(EPOLL_CLOEXEC);

    /* With no room for the watch, the handler finds out as it would of any broken socket. */
    if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLPRI | EPOLLOUT | EPOLLRDHUP | EPOLLET,
                                        .data.ptr = handler}) < 0)
        shutdown(fd, SHUT_RDWR);
}

void poller_watch_level(int fd, Handler *handler, uint32_t events) {
    struct epoll_event event = {.events = events, .data.ptr = handler};

    if (events == 0)
        epoll_ctl(epoll_fd, EPOLL_CTL_DEL, fd, NULL);
    else if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0 && errno == EEXIST)
        epoll_ctl(epoll_fd, EPOLL_CTL_MOD, fd, &event);
}

void poller_ask_turn(Handler *handler, usec_t delay) {
    if (TAKE_VALUE(handler->wants_turn, true))
        return;

    handler->turn_usec = now + delay;
    vector_push(&waiting, handler);
}

void poller_retire(Handler *handler) {
    handler->act = NULL;
    handler->turn_usec = 0;
}

void poller_free_later(void *memory) {
    vector_push(&garbage, memory);
}

usec_t poller_now(void) {
    return now;
}

/* Runs the handlers whose turn is due. One that asks again goes to the back. Returns the timeout for epoll_wait(). */
static int give_turns(void) {
    _cleanup_vector_ Vector all = TAKE_STRUCT(waiting), due = {0};
    usec_t next = UINT64_MAX;
    size_t kept = 0;

    VECTOR_FOREACH(Handler, handler, &all)
        vector_push(handler->turn_usec <= now ? &due : &waiting, handler);
    VECTOR_FOREACH(Handler, handler, &due) {
        handler->wants_turn = false;
        if (handler->act)
            handler->act(handler, 0);
    }

    VECTOR_FOREACH(Handler, handler, &waiting)
        if (handler->act) {
            next = MIN(next, handler->turn_usec);
            waiting.items[kept++] = handler;
        }
    waiting.count = kept;
    return next == UINT64_MAX ? -1 : (int)((next - MIN(next, now) + USEC_PER_MSEC - 1) / USEC_PER_MSEC);
}

void poller_run(void) {
    static struct epoll_event events[EVENTS_PER_ROUND];

    for (int timeout = 0;;) {
        int count = epoll_wait(epoll_fd, events, EVENTS_PER_ROUND, timeout);

        now = now_monotonic();
        for (int i = 0; i < count; i++) {
            Handler *handler = events[i].data.ptr;

            if (handler->act)
                handler->act(handler, events[i].events);
        }
        timeout = give_turns();

        VECTOR_FOREACH(void, memory, &garbage)
            free(memory);
        garbage.count = 0;
    }
}
