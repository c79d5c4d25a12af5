#include "node-agent/gateway/broker/transfers.h"

#include "lib/base/base.h"

#define IDLE_CONNECTIONS_MAX 128L
#define IDLE_USEC (2 * USEC_PER_MINUTE)

/* A turn that was asked for cannot be made earlier, so a long timeout is waited for in steps of this size. */
#define TIMER_STEP_USEC (100 * USEC_PER_MSEC)

typedef struct Socket {
    Handler handler;
    Transfers *transfers;
    curl_socket_t fd;
} Socket;

static void drive(Transfers *transfers, curl_socket_t fd, int events) {
    const CURLMsg *message;
    int count;

    curl_multi_socket_action(transfers->multi, fd, events, &count);
    while ((message = curl_multi_info_read(transfers->multi, &count))) {
        CURLcode result = message->data.result;
        Transfer *transfer;

        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        transfer_stop(transfers, transfer);
        transfer->on_end(transfer, result);
    }
}

static void on_socket(Handler *handler, uint32_t events) {
    Socket *socket = CONTAINER_OF(handler, Socket, handler);

    drive(socket->transfers, socket->fd,
          (events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
              (events & (EPOLLOUT | EPOLLERR) ? CURL_CSELECT_OUT : 0));
}

static int watch_socket(CURL *easy, curl_socket_t fd, int what, void *userdata, void *known) {
    Transfers *transfers = userdata;
    Socket *socket = known;

    if (!socket)
        socket = xmemdup(&(Socket){.handler = {.act = on_socket}, .transfers = transfers, .fd = fd}, sizeof(Socket));

    if (what == CURL_POLL_REMOVE) {
        poller_watch_level(fd, &socket->handler, 0);
        poller_retire(&socket->handler);
        poller_free_later(socket);
        return 0;
    }

    curl_multi_assign(transfers->multi, fd, socket);
    poller_watch_level(fd, &socket->handler,
                       (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0));
    return 0;
}

static void ask_turn(Transfers *transfers) {
    if (transfers->due_usec <= poller_now())
        poller_ask_turn(&transfers->at_once, 0);
    else if (transfers->due_usec != UINT64_MAX)
        poller_ask_turn(&transfers->later, MIN(transfers->due_usec - poller_now(), TIMER_STEP_USEC));
}

static int set_timer(CURLM *multi, long milliseconds, void *userdata) {
    Transfers *transfers = userdata;

    transfers->due_usec = milliseconds < 0 ? UINT64_MAX : poller_now() + (usec_t)milliseconds * USEC_PER_MSEC;
    ask_turn(transfers);
    return 0;
}

/* This loop's clock is a little behind libcurl's, which may then find nothing due, and set no new timer. */
static void check_timer(Transfers *transfers) {
    long milliseconds = -1;

    if (transfers->multi && transfers->due_usec <= poller_now())
        drive(transfers, CURL_SOCKET_TIMEOUT, 0);
    if (transfers->multi)
        curl_multi_timeout(transfers->multi, &milliseconds);
    set_timer(transfers->multi, milliseconds, transfers);
}

static void on_turn_at_once(Handler *handler, uint32_t events) {
    check_timer(CONTAINER_OF(handler, Transfers, at_once));
}

static void on_turn_later(Handler *handler, uint32_t events) {
    check_timer(CONTAINER_OF(handler, Transfers, later));
}

void transfer_start(Transfers *transfers, Transfer *transfer) {
    if (!transfers->multi) {
        transfers->multi = must(curl_multi_init());
        transfers->at_once.act = on_turn_at_once;
        transfers->later.act = on_turn_later;
        curl_multi_setopt(transfers->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
        curl_multi_setopt(transfers->multi, CURLMOPT_SOCKETDATA, transfers);
        curl_multi_setopt(transfers->multi, CURLMOPT_TIMERFUNCTION, set_timer);
        curl_multi_setopt(transfers->multi, CURLMOPT_TIMERDATA, transfers);
        curl_multi_setopt(transfers->multi, CURLMOPT_MAXCONNECTS, IDLE_CONNECTIONS_MAX);

        /* One stream at a time on a connection. To serve a second, libcurl would buffer megabytes for a slow first. */
        curl_multi_setopt(transfers->multi, CURLMOPT_PIPELINING, CURLPIPE_NOTHING);
    }

    transfers->count++;
    transfer->is_running = true;
    curl_easy_setopt(transfer->easy, CURLOPT_PRIVATE, transfer);
    curl_multi_add_handle(transfers->multi, transfer->easy);
}

void transfer_stop(Transfers *transfers, Transfer *transfer) {
    if (!TAKE_VALUE(transfer->is_running, false))
        return;

    curl_multi_remove_handle(transfers->multi, transfer->easy);
    transfers->count--;
    transfers->used_usec = poller_now();
}

void transfers_tick(Transfers *transfers) {
    if (transfers->multi && transfers->count == 0 && poller_now() > transfers->used_usec + IDLE_USEC)
        curl_multi_cleanup(TAKE_PTR(transfers->multi));
}

void transfers_done(Transfers *transfers) {
    if (transfers->multi)
        curl_multi_cleanup(transfers->multi);
    poller_retire(&transfers->at_once);
    poller_retire(&transfers->later);
}
