/* refit sandbox move. */
#include "cli/remote.h"
#include "lib/base/log.h"
#include "lib/base/progress.h"
#include "lib/base/text.h"

#define POLL_USEC (50 * USEC_PER_MSEC)

static int await_move(Invocation *invocation, json_t **sandbox) {
    _cleanup_free_ char *path = sandbox_route(*sandbox, NULL);
    _cleanup_(progress_done) Progress progress = {0};

    while (json_is_null(json_at(*sandbox, "node_move.ended"))) {
        const char *detail = json_text_at(*sandbox, "node_move.detail");
        int r;

        if (json_is_true(json_at(*sandbox, "node_silent")) &&
            streq(json_text_at(*sandbox, "node_move.state"), "landing"))
            return error_set(invocation->error, -ETIMEDOUT,
                             "node %s has the sandbox and is silent; it will start it when it is back",
                             json_text_at(*sandbox, "node"));

        progress_show(&progress, 0, 0, "%s, %s copied%s%s", json_text_at(*sandbox, "node_move.state"),
                      FORMAT_SIZE(json_count_at(*sandbox, "node_move.copied_bytes")),
                      isempty(detail) ? "" : ", waiting for ", detail);
        sleep_usec(POLL_USEC);
        r = remote_refresh(invocation, path, sandbox);
        if (r < 0)
            return r;
    }
    return 0;
}

static int check_outcome(const json_t *sandbox, Error *error) {
    const char *name = json_text_at(sandbox, "name"), *node = json_text_at(sandbox, "node");

    if (streq(json_text_at(sandbox, "node_move.state"), "failed"))
        return error_set(error, -EIO, "sandbox %s stays on node %s, because %s", name, node,
                         json_text_at(sandbox, "node_move.error"));
    if (!isempty(json_text_at(sandbox, "move_error")) && !streq(json_text_at(sandbox, "state"), "running"))
        return error_set(error, -EIO, "sandbox %s is on node %s, but could not start: %s", name, node,
                         json_text_at(sandbox, "move_error"));
    if (streq(json_text_at(sandbox, "last_swap.processes"), "lost"))
        return error_set(error, -EIO,
                         "sandbox %s booted cold on node %s, because its processes could not be restored: %s", name,
                         node, json_text_at(sandbox, "last_swap.reason"));

    if (!isempty(json_text_at(sandbox, "node_move.cold_because")))
        log_warning("it booted cold, because %s", json_text_at(sandbox, "node_move.cold_because"));
    return 0;
}

static int run_move(Invocation *invocation) {
    static const BodyKey keys[] = {{"to", "to"}, {"allow-cold", "allow_cold", AS_FLAG}, {0}};
    _cleanup_free_ char *path = route("/v1/sandboxes/", operand(invocation, 0), "/move");
    _cleanup_json_ json_t *sandbox = NULL;
    int r;

    r = remote_post(invocation, path, NULL, NULL, keys, &sandbox);
    if (r < 0)
        return r;

    if (flag(invocation, "no-wait"))
        return print_outcome(invocation->json, sandbox, "Sandbox %s is moving to node %s.",
                             json_text_at(sandbox, "name"), json_text_at(sandbox, "node_move.to"));

    r = await_move(invocation, &sandbox);
    if (r < 0)
        return r;

    r = check_outcome(sandbox, invocation->error);
    if (r < 0)
        return r;

    return print_outcome(invocation->json, sandbox, "Sandbox %s is %s on node %s.", json_text_at(sandbox, "name"),
                         json_text_at(sandbox, "state"), json_text_at(sandbox, "node"));
}

static const Option options[] = {
    {"to", "NODE", "Where to (default: the node with the most room)"},
    {"allow-cold", NULL, "If its processes cannot be saved, drain it and boot it afresh there"},
    NO_WAIT_OPTION,
    {0},
};

const Command move_commands[] = {
    {
        .name = "sandbox move",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Take a sandbox to another node, with its disk and its processes",
        .example = "refit sandbox move work --to host-2",
        .options = options,
        .run = run_move,
    },
    {0},
};
