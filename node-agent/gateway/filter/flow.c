#include "node-agent/gateway/filter/flow.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/vector.h"

#define PIPE_SIZE (512 * KIB)
#define IDLE_PIPES_MAX 32

/* Under a bandwidth limit, a turn takes this part of the burst, so that all connections get some. */
#define BURST_SHARES 8
#define THROTTLE_USEC (5 * USEC_PER_MSEC)

#define SPLICE_FLAGS (SPLICE_F_MOVE | SPLICE_F_NONBLOCK)

typedef struct Pipe {
    int ends[2];
    bool is_small; /* the kernel's allowance for large ones was used up */
} Pipe;

static Vector idle_pipes;

static Pipe *take_pipe(void) {
    Pipe fresh;

    if (idle_pipes.count > 0)
        return idle_pipes.items[--idle_pipes.count];
    if (pipe2(fresh.ends, O_NONBLOCK | O_CLOEXEC) < 0)
        return NULL;

    fresh.is_small = fcntl(fresh.ends[0], F_SETPIPE_SZ, PIPE_SIZE) < 0;
    return xmemdup(&fresh, sizeof(fresh));
}

/* A pipe that still holds bytes never goes to another connection. */
void flow_done(Flow *flow) {
    Pipe *pipe = TAKE_PTR(flow->pipe);

    if (pipe && flow->in_pipe == 0 && !pipe->is_small && idle_pipes.count < IDLE_PIPES_MAX)
        vector_push(&idle_pipes, pipe);
    else if (pipe) {
        closep(&pipe->ends[0]);
        closep(&pipe->ends[1]);
        free(pipe);
    }
}

void side_note_events(Side *side, uint32_t events) {
    side->may_read |= !!(events & (EPOLLIN | EPOLLRDHUP | EPOLLHUP | EPOLLERR));
    side->may_write |= !!(events & (EPOLLOUT | EPOLLHUP | EPOLLERR));
    side->has_hung_up |= !!(events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR));
    if (events & EPOLLPRI && !TAKE_VALUE(side->has_sent_urgent, true))
        setsockopt(side->fd, SOL_SOCKET, SO_OOBINLINE, &(int){1}, sizeof(int));
}

/* splice() cannot pass TCP's urgent mark, so the byte there is copied by hand, as an ordinary one. */
static ssize_t step_over_mark(Flow *flow) {
    char byte;
    ssize_t n = recv(flow->from->fd, &byte, 1, 0);

    return n > 0 ? write(flow->pipe->ends[1], &byte, 1) : n;
}

static int drain(Flow *flow) {
    while (flow->in_pipe > 0 && flow->to->may_write) {
        unsigned more = flow->from->has_hung_up && flow->cleared == UINT64_MAX ? SPLICE_F_MORE : 0;
        ssize_t n = splice(flow->pipe->ends[0], NULL, flow->to->fd, NULL, flow->in_pipe, SPLICE_FLAGS | more);

        if (n < 0 && errno != EAGAIN)
            return -errno;

        flow->to->may_write = n > 0;
        flow->in_pipe -= (size_t)MAX(n, 0);
    }

    if (flow->in_pipe == 0)
        flow_done(flow);
    return 0;
}

static int fill(Flow *flow, size_t room) {
    ssize_t n;

    flow->pipe = take_pipe();
    if (!flow->pipe)
        return -errno;

    n = splice(flow->from->fd, NULL, flow->pipe->ends[1], NULL, room, SPLICE_FLAGS);
    if (flow->from->has_sent_urgent && (n == 0 || (n < 0 && errno == EAGAIN)))
        n = step_over_mark(flow);
    if (n < 0 && errno != EAGAIN)
        return -errno;

    flow->from->may_read = n > 0;
    flow->from->is_read_out = n == 0;
    flow->in_pipe = (size_t)MAX(n, 0);
    flow->moved += flow->in_pipe;
    flow->cleared -= flow->cleared == UINT64_MAX ? 0 : flow->in_pipe;
    bucket_take(flow->bucket, flow->in_pipe);

    /* Where the other direction has ended already, closing does it. */
    return n == 0 && !flow->to->is_read_out && shutdown(flow->to->fd, SHUT_WR) < 0 ? -errno : 0;
}

static bool wants_to_read(const Flow *flow) {
    return flow->in_pipe == 0 && flow->from->may_read && flow->cleared > 0 && !flow->from->is_read_out;
}

static int move_share(Flow *flow, size_t share) {
    int r;

    r = fill(flow, MIN(share, flow->cleared));
    if (r < 0)
        return r;

    return drain(flow);
}

int flow_pump(Flow *flow) {
    size_t share = flow->bucket->rate > 0 ? MIN((size_t)flow->bucket->burst / BURST_SHARES, PIPE_SIZE) : PIPE_SIZE;
    int r = drain(flow);

    if (r < 0 || !wants_to_read(flow) || flow->from->handler.wants_turn)
        return r;

    if (bucket_available(flow->bucket, poller_now()) < share) {
        poller_ask_turn(&flow->from->handler, THROTTLE_USEC);
        return 0;
    }

    r = move_share(flow, share);
    if (r < 0)
        return r;

    /* If the sender has hung up, pass that on right behind its last bytes, so that the same side closes first. */
    if (flow->from->has_hung_up && wants_to_read(flow)) {
        r = move_share(flow, share);
        if (r < 0)
            return r;
    }

    if (flow->in_pipe == 0 && flow->from->may_read)
        poller_ask_turn(&flow->from->handler, 0);
    return 0;
}

int side_peek(const Side *side, char *target, size_t room) {
    ssize_t n = recv(side->fd, target, room, MSG_PEEK);

    return n < 0 ? -errno : (int)n;
}

int side_settle_wait(Side *side, int r) {
    side->may_read &= r != -EAGAIN;
    return r == -EAGAIN && side->has_hung_up ? -EBADMSG : r;
}
