#include "cli/sandbox-action.h"

#include "lib/base/log.h"
#include "lib/base/text.h"

#define POLL_USEC (50 * USEC_PER_MSEC)
#define EXPLAIN_AFTER_USEC (5 * USEC_PER_SEC)

static bool is_settled(const json_t *sandbox) {
    const char *state = json_text_at(sandbox, "state");

    return streq(state, "stopped") || streq(state, "paused") || streq(state, "failed") ||
           (streq(state, "running") && json_is_null(json_at(sandbox, "moving_to")));
}

static int check_node_is_heard(const json_t *sandbox, Error *error) {
    if (json_is_true(json_at(sandbox, "node_silent")))
        return error_set(error, -ETIMEDOUT, "node %s is silent; it will do this when it is back",
                         json_text_at(sandbox, "node"));
    return 0;
}

/* Follows the sandbox until its node has done what was asked. If it is gone, `*sandbox` gets the state "removed". */
static int await_node(Invocation *invocation, json_t **sandbox) {
    _cleanup_free_ char *path = sandbox_route(*sandbox, NULL), *explained = xstrdup("");
    usec_t start = now_monotonic();

    while (!is_settled(*sandbox)) {
        bool is_slow = now_monotonic() - start > EXPLAIN_AFTER_USEC;
        const char *detail = json_text_at(*sandbox, "detail");
        int r;

        r = check_node_is_heard(*sandbox, invocation->error);
        if (r < 0)
            return r;

        if (is_slow && !isempty(detail) && !streq(detail, explained)) {
            string_replace(&explained, detail);
            log_info("Sandbox %s is %s", json_text_at(*sandbox, "name"), detail);
        }

        sleep_usec(is_slow ? 5 * POLL_USEC : POLL_USEC);
        r = remote_refresh(invocation, path, sandbox);
        if (r == -ENOENT) {
            json_t *removed = json_build("{sO ss}", "name", json_at(*sandbox, "name"), "state", "removed");

            json_decref(*sandbox);
            *sandbox = removed;
            return 0;
        }
        if (r < 0)
            return r;
    }
    return 0;
}

static const char *verb_for_state(const char *state) {
    if (streq(state, "running") || streq(state, "paused"))
        return "is still";
    return streq(state, "failed") ? "has" : "is";
}

int action_follow(Invocation *invocation, const Action *action, json_t **sandbox) {
    bool was_settled = is_settled(*sandbox);
    const char *state, *problem;
    int r;

    if (flag(invocation, "no-wait"))
        return 0;
    if (!action->expected && json_is_null(json_at(*sandbox, "moving_to")))
        return action->needs_node ? check_node_is_heard(*sandbox, invocation->error) : 0;

    r = await_node(invocation, sandbox);
    if (r < 0)
        return r;

    state = json_text_at(*sandbox, "state");
    problem = json_text_at(*sandbox, streq(state, "failed") ? "detail" : "move_error");
    if (action->restores && !was_settled && streq(json_text_at(*sandbox, "last_swap.processes"), "lost"))
        return error_set(invocation->error, -EIO,
                         "sandbox %s booted cold, because its processes could not be restored: %s",
                         json_text_at(*sandbox, "name"), json_text_at(*sandbox, "last_swap.reason"));
    if (streq(state, text_or(action->expected, "running")) && (!action->boots || isempty(problem)))
        return 0;

    return error_set(invocation->error, -EIO, "sandbox %s %s %s%s%s", json_text_at(*sandbox, "name"),
                     verb_for_state(state), state, isempty(problem) ? "" : ": ", problem);
}
