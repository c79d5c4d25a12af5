/* refit sandbox cp and forward. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/attachment.h"
#include "cli/remote.h"
#include "cli/stream.h"
#include "lib/base/address.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/program.h"
#include "lib/base/schema.h"
#include "lib/base/tar-tree.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"

/* The local half of a copy, which runs on a thread at the other end of a pipe from the HTTP call. */
typedef struct Copy {
    const char *path;
    int fd;
    Stream stream;
    int stream_fd; /* the pipe's other end */
    uint64_t skipped;
    int result;
    Error error;
} Copy;

static void name_skipped(const char *name, void *userdata) {
    Copy *copy = userdata;

    log_warning("skipped %s, which is a FIFO, a socket or a device", name);
    copy->skipped++;
}

/* A failure is flagged before the pipe closes, so that half a tree is not sent as if it were whole. */
static void *pack(void *userdata) {
    Copy *copy = userdata;
    const SkipListener listener = {.on_skipped = name_skipped, .userdata = copy};

    copy->result = tar_tree_write_skipping(copy->path, copy->fd, &listener, &copy->error);
    if (copy->result < 0)
        stream_cancel(&copy->stream);
    closep(&copy->fd);
    return NULL;
}

static void *unpack(void *userdata) {
    Copy *copy = userdata;
    const SkipListener listener = {.on_skipped = name_skipped, .userdata = copy};

    copy->result = tar_tree_read(copy->fd, copy->path, true, &listener, &copy->error);
    closep(&copy->fd);
    return NULL;
}

static int write_to_pipe(const void *data, size_t size, void *userdata) {
    Copy *copy = userdata;

    copy->stream.output_offsets[0] += size;
    return write_all(copy->stream_fd, data, size);
}

static void copy_done(Copy *copy) {
    closep(&copy->stream_fd);
    stream_done(&copy->stream);
}

static int run_copy(Invocation *invocation, const char *sandbox, const char *path, const char *local, bool is_upload,
                    json_t *result) {
    _cleanup_(copy_done) Copy copy = {.path = local, .stream_fd = -1};
    pthread_t thread;
    HttpCall call;
    int ends[2], r;

    r = remote_connect(invocation);
    if (r < 0)
        return r;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(invocation->error, -errno, "cannot make a pipe: %m");

    fcntl(ends[0], F_SETPIPE_SZ, MIB);
    copy.stream_fd = is_upload ? ends[0] : ends[1];
    copy.fd = is_upload ? ends[1] : ends[0];
    copy.stream = (Stream){
        .api = invocation->api, .sandbox = sandbox, .input_fd = copy.stream_fd, .mutex = PTHREAD_MUTEX_INITIALIZER};
    r = -pthread_create(&thread, NULL, is_upload ? pack : unpack, &copy);
    if (r < 0)
        return error_set(invocation->error, r, "cannot start a thread: %m");

    if (is_upload)
        call = (HttpCall){.method = "PUT", .url = path, .on_upload = stream_read_input, .userdata = &copy.stream};
    else
        call = (HttpCall){.method = "GET", .url = path, .on_data = write_to_pipe, .userdata = &copy};
    r = stream_run(&copy.stream, call, invocation->error);
    closep(&copy.stream_fd);
    pthread_join(thread, NULL);
    json_object_set_new(result, "skipped", json_count(copy.skipped));

    /* When one end of the pipe fails, the other gets EPIPE. Report the failure that came first. */
    if (is_upload && (copy.result >= 0 || copy.result == -EPIPE))
        return r;
    if (!is_upload && r < 0 && r != -EPIPE)
        return r;
    if (copy.result < 0)
        return error_set(invocation->error, copy.result, "%s", copy.error.message);

    return 0;
}

/* The sandbox in "NAME:PATH", or NULL. */
static char *sandbox_part(const char *text) {
    _cleanup_free_ char *name = xstrndup(text, strcspn(text, ":"));

    return strchr(text, ':') && full_name_is_valid(name) ? TAKE_PTR(name) : NULL;
}

static int run_cp(Invocation *invocation) {
    const char *from = operand(invocation, 0), *to = operand(invocation, 1), *inside;
    _cleanup_free_ char *source = sandbox_part(from), *target = sandbox_part(to), *path = NULL, *destination = NULL;
    _cleanup_json_ json_t *result = JSON_OBJECT({"from", json_text(from)}, {"to", json_text(to)});
    int r;

    if (!source == !target)
        return error_set(invocation->error, -EINVAL, "exactly one of the two paths must be NAME:PATH, in a sandbox");
    if (target && access(from, R_OK) < 0)
        return error_set(invocation->error, -EINVAL, "cannot read %s: %s", from, strerror(errno));

    inside = strchr(source ? from : to, ':') + 1;
    inside = isempty(inside) ? "." : inside;
    path = route("/v1/sandboxes/", text_or(source, target), "/files?format=tar");
    route_add_query(&path, "path", inside);
    route_add_query(&path, "user", option(invocation, "user"));
    route_add_query(&path, "name", target ? from : NULL);

    destination = source ? tar_tree_destination(to, inside) : NULL;
    r = run_copy(invocation, text_or(source, target), path, text_or(destination, from), target, result);
    if (r < 0)
        return r;

    if (invocation->json)
        print_json(result);
    return 0;
}

/* Each connection gets a process, which ends with it. */
static void serve_connection(Invocation *invocation, int listen_fd, const json_t *body) {
    _cleanup_close_ int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC);

    if (fd < 0 || fork() != 0)
        return;

    close(listen_fd);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    _exit(program_finish(attachment_run(invocation,
                                        &(Attachment){
                                            .sandbox = operand(invocation, 0),
                                            .method = "POST",
                                            .suffix = "/connect",
                                            .body = body,
                                            .input_fd = fd,
                                            .output_fd = fd,
                                        }),
                         invocation->error));
}

static int read_ports(const Invocation *invocation, Address *ret_local, uint64_t *ret_port) {
    const char *text = operand(invocation, 1), *colon = strrchr(text, ':');
    _cleanup_free_ char *local = xstrndup(text, colon ? (size_t)(colon - text) : strlen(text));
    _cleanup_free_ char *address = strchr(local, ':') ? xstrdup(local) : xasprintf("127.0.0.1:%s", local);

    if (parse_uint(colon ? colon + 1 : text, ret_port) < 0 || *ret_port < 1 || *ret_port > UINT16_MAX ||
        address_parse(address, ret_local) < 0)
        return error_set(invocation->error, -EINVAL, "the ports must be PORT, LOCAL:PORT or ADDRESS:LOCAL:PORT");
    return 0;
}

static int run_forward(Invocation *invocation) {
    _cleanup_free_ char *path = route("/v1/sandboxes/", operand(invocation, 0), NULL);
    _cleanup_json_ json_t *body = NULL, *result = NULL;
    _cleanup_close_ int listen_fd = -1;
    Address local;
    uint64_t port;
    int r;

    r = read_ports(invocation, &local, &port);
    if (r < 0)
        return r;

    r = remote_call(invocation, "GET", path, NULL, NULL);
    if (r < 0)
        return r;

    listen_fd = address_listen(&local, invocation->error);
    if (listen_fd < 0)
        return listen_fd;

    body = JSON_OBJECT({"port", json_count(port)});
    result = JSON_OBJECT({"address", json_text(local.host)}, {"local_port", json_count(local.port)},
                         {"port", json_count(port)});
    print_outcome(invocation->json, result, "Forwarding port %u on %s to port %" PRIu64 " in %s.", local.port,
                  local.host, port, operand(invocation, 0));

    signal(SIGCHLD, SIG_IGN);
    while (poll(&(struct pollfd){.fd = listen_fd, .events = POLLIN}, 1, -1) >= 0 || errno == EINTR)
        serve_connection(invocation, listen_fd, body);
    return error_set(invocation->error, -errno, "cannot wait for connections: %m");
}

const Command transfer_commands[] = {
    {
        .name = "sandbox cp",
        .operands = "FROM TO",
        .operands_min = 2,
        .operands_max = 2,
        .summary = "Copy a file or a folder into or out of a sandbox, which is written NAME:PATH",
        .example = "refit sandbox cp ./project work:/root",
        .options = (const Option[]){{"user", "USER", "Whom to be in the sandbox", .letter = 'u'}, {0}},
        .run = run_cp,
    },
    {
        .name = "sandbox forward",
        .operands = "NAME [[ADDRESS:]LOCAL:]PORT",
        .operands_min = 2,
        .operands_max = 2,
        .summary = "Reach a server in a sandbox through a local port",
        .example = "refit sandbox forward work 8080:80",
        .run = run_forward,
    },
    {0},
};
