#include "node-agent/guest/streams.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "proto/guest-channel.h"

/* Larger pieces of output are bulk, which is not worth searching. */
#define COMPLAINT_SIZE_MAX (8 * KIB)

#define END_OF_FILE_KEY "\x04"

static void watch(Stream *stream, int fd, uint32_t events, int epoll_fd) {
    stream->fd = fd;
    fcntl(fd, F_SETFL, O_NONBLOCK);
    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = events | EPOLLET});
}

static int open_pipe(Stream *stream, bool is_input, int epoll_fd) {
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;

    fcntl(ends[0], F_SETPIPE_SZ, TASK_WINDOW);
    watch(stream, ends[is_input], is_input ? EPOLLOUT : EPOLLIN, epoll_fd);
    return ends[!is_input];
}

Streams streams_make(bool remembers) {
    Stream closed = {.fd = -1, .window = BUFFER(TASK_WINDOW), .remaining = UINT64_MAX};
    Streams streams = {.in = closed, .out = closed, .err = closed};

    streams.out.remembers = streams.err.remembers = remembers;
    return streams;
}

int streams_open(Streams *streams, bool terminal, int epoll_fd, int ret_fds[3]) {
    streams->terminal = terminal;
    if (terminal) {
        int master = open("/dev/pts/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);

        ioctl(master, TIOCSPTLCK, &(int){0});
        watch(&streams->out, master, EPOLLIN, epoll_fd);
        watch(&streams->in, fcntl(master, F_DUPFD_CLOEXEC, 3), EPOLLOUT, epoll_fd);
        for (int i = 0; i < 3; i++)
            ret_fds[i] = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    } else {
        ret_fds[0] = open_pipe(&streams->in, true, epoll_fd);
        ret_fds[1] = open_pipe(&streams->out, false, epoll_fd);
        ret_fds[2] = open_pipe(&streams->err, false, epoll_fd);
    }
    return ret_fds[0] < 0 || ret_fds[1] < 0 || ret_fds[2] < 0 ? -EMFILE : 0;
}

void streams_resize(Streams *streams, uint32_t rows, uint32_t columns) {
    if (streams->terminal && rows > 0)
        ioctl(streams->out.fd, TIOCSWINSZ, &(struct winsize){.ws_row = (uint16_t)rows, .ws_col = (uint16_t)columns});
}

void stream_consume(Stream *stream, size_t size) {
    if (stream->remembers)
        history_add(&stream->history, stream->window.data, size);
    buffer_consume(&stream->window, size);
    stream->offset += size;
}

static void acknowledge(Stream *stream, uint64_t offset) {
    if (offset >= stream->offset && offset - stream->offset <= stream->window.size)
        stream_consume(stream, offset - stream->offset);
}

static void take_input(Stream *in, const TaskRequest *request) {
    uint64_t known = in->offset + in->window.size - request->stdin_offset;
    size_t size = request->stdin_data.len;

    /* After a gap, or with nothing new. */
    if (in->offset + in->window.size < request->stdin_offset || known > size)
        return;
    if (buffer_append(&in->window, request->stdin_data.data + known, size - known) >= 0)
        in->ends |= request->stdin_ends;
}

void streams_take_request(Streams *streams, const TaskRequest *request) {
    streams->out.asked_offset = request->stdout_offset;
    streams->err.asked_offset = request->stderr_offset;
    acknowledge(&streams->out, request->stdout_offset);
    acknowledge(&streams->err, request->stderr_offset);
    take_input(&streams->in, request);
    streams_resize(streams, request->rows, request->columns);
}

bool stream_peek(const Stream *stream, uint64_t *ret_offset, ProtobufCBinaryData *ret_data) {
    ProtobufCBinaryData earlier = history_read(&stream->history, stream->asked_offset, TASK_WINDOW);

    *ret_offset = earlier.len > 0 ? stream->asked_offset : stream->offset;
    *ret_data = earlier.len > 0 ? earlier : message_bytes(&stream->window);
    return earlier.len == 0;
}

void streams_note_exit(Streams *streams) {
    streams->out.remaining = streams->err.remaining = TASK_WINDOW;
    closep(&streams->in.fd);
}

/* What bubblewrap, Chromium, podman, unshare and Codex say on a kernel that lacks what they need. */
static bool complains_of_kernel(const char *data, size_t size) {
    static const char *const complaints[] = {
        "user namespace", "bwrap: ",        "No usable sandbox", "Failed to move to new namespace",
        "cannot clone: ", "unshare failed", "LandlockRestrict",  "/dev/fuse",
    };

    ARRAY_FOREACH(complaint, complaints, size <= COMPLAINT_SIZE_MAX ? ELEMENTSOF(complaints) : 0)
        if (memmem(data, size, *complaint, strlen(*complaint)))
            return true;
    return false;
}

static void fill(Stream *stream) {
    static char chunk[TASK_WINDOW];

    while (stream->fd >= 0 && stream->window.size < TASK_WINDOW) {
        ssize_t n = read(stream->fd, chunk, MIN(TASK_WINDOW - stream->window.size, stream->remaining));

        if (n < 0 && errno == EAGAIN && stream->remaining > TASK_WINDOW)
            return;
        if (n <= 0) {
            closep(&stream->fd);
            return;
        }

        buffer_append(&stream->window, chunk, (size_t)n);
        stream->remaining -= (uint64_t)n;
        stream->has_complained |= complains_of_kernel(chunk, (size_t)n);
    }
}

/* Input that the process has shut out is dropped, as it would be by a pipe. */
static void drain(Stream *in, bool terminal) {
    while (in->window.size > 0) {
        ssize_t n = write(in->fd, in->window.data, in->window.size);

        if (n < 0 && errno == EAGAIN)
            return;
        in->is_mid_line = n > 0 && in->window.data[n - 1] != '\n';
        stream_consume(in, n < 0 ? in->window.size : (size_t)n);
    }

    /* In the middle of a line, the first press only sends that line. */
    if (in->ends && in->fd >= 0 &&
        (!terminal || write(in->fd, END_OF_FILE_KEY END_OF_FILE_KEY, 1 + in->is_mid_line) > 0))
        closep(&in->fd);
}

void streams_pump(Streams *streams) {
    drain(&streams->in, streams->terminal);
    fill(&streams->out);
    fill(&streams->err);
}

void streams_done(Streams *streams) {
    Stream *all[] = {&streams->in, &streams->out, &streams->err};

    ARRAY_FOREACH(stream, all, ELEMENTSOF(all)) {
        closep(&(*stream)->fd);
        buffer_done(&(*stream)->window);
        history_done(&(*stream)->history);
    }
}
