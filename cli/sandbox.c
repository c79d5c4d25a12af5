/* refit sandbox. */
#include "cli/exec.h"
#include "cli/remote.h"
#include "common/log.h"
#include "common/text.h"

#define POLL_USEC (50 * USEC_PER_MSEC)
#define EXPLAIN_AFTER_USEC (5 * USEC_PER_SEC)

static bool is_settled(const json_t *sandbox) {
    const char *state = json_text_at(sandbox, "state");

    return streq(state, "stopped") || streq(state, "failed") ||
           (streq(state, "running") && json_is_null(json_at(sandbox, "moving_to")));
}

/* Follows the sandbox until its node has done what was asked. `*sandbox` becomes NULL if it is gone. */
static int await_node(Invocation *invocation, json_t **sandbox) {
    _cleanup_free_ char *path = route("/v1/sandboxes/", json_text_at(*sandbox, "name"), NULL), *explained = xstrdup("");
    usec_t start = now_monotonic();

    while (!is_settled(*sandbox)) {
        bool is_slow = now_monotonic() - start > EXPLAIN_AFTER_USEC;
        const char *detail = json_text_at(*sandbox, "detail");
        int r;

        if (json_is_true(json_at(*sandbox, "node_silent")))
            return error_set(invocation->error, -ETIMEDOUT, "node %s is silent; it will do this when it is back",
                             json_text_at(*sandbox, "node"));
        if (is_slow && !isempty(detail) && !streq(detail, explained)) {
            string_replace(&explained, detail);
            log_info("Sandbox %s is %s", json_text_at(*sandbox, "name"), detail);
        }

        sleep_usec(is_slow ? 5 * POLL_USEC : POLL_USEC);
        json_decref(TAKE_PTR(*sandbox));
        r = remote_call(invocation, "GET", path, NULL, sandbox);
        if (r < 0)
            return r == -ENOENT ? 0 : r;
    }
    return 0;
}

/* `expected` is the state that means success; with `boots`, only if the last move worked. Takes `reply`. */
static int follow(Invocation *invocation, json_t *reply, const char *expected, bool boots) {
    _cleanup_json_ json_t *sandbox = reply,
                          *gone = json_build("{sO ss}", "name", json_at(reply, "name"), "state", "removed");
    const char *name = json_text_at(gone, "name"), *state, *problem;
    int r;

    if (flag(invocation, "no-wait"))
        return print_outcome(invocation->json, sandbox, "Sandbox %s is %s.", name, json_text_at(sandbox, "state"));

    r = await_node(invocation, &sandbox);
    if (r < 0)
        return r;

    state = json_text_at(sandbox ?: gone, "state");
    problem = json_text_at(sandbox, streq(state, "failed") ? "detail" : "move_error");
    if (!streq(state, expected) || (boots && !isempty(problem)))
        return error_set(invocation->error, -EIO, "sandbox %s %s %s%s%s", name,
                         streq(state, expected)   ? "is still"
                         : streq(state, "failed") ? "has"
                                                  : "is",
                         state, isempty(problem) ? "" : ": ", problem);

    if (streq(state, "running"))
        return print_outcome(invocation->json, sandbox, "Sandbox %s is running on node %s, with Linux %s.", name,
                             json_text_at(sandbox, "node"), json_text_at(sandbox, "kernel.release"));
    return print_outcome(invocation->json, sandbox ?: gone, "Sandbox %s is %s.", name, state);
}

static int run_create(Invocation *invocation) {
    static const BodyKey keys[] = {
        {"image", "image"},
        {"channel", "channel"},
        {"cpus", "cpus", AS_COUNT},
        {"memory", "memory_mib", AS_MIB},
        {"disk", "disk_mib", AS_MIB},
        {"label", "labels", AS_PAIRS},
        {0},
    };
    json_t *reply;
    int r = remote_post(invocation, "/v1/sandboxes", "name", operand(invocation, 0), keys, &reply);

    return r < 0 ? r : follow(invocation, reply, "running", false);
}

static int change(Invocation *invocation, const char *method, const char *suffix, const char *expected, bool boots) {
    _cleanup_free_ char *path = route("/v1/sandboxes/", operand(invocation, 0), suffix);
    json_t *reply;
    int r = remote_call(invocation, method, path, NULL, &reply);

    return r < 0 ? r : follow(invocation, reply, expected, boots);
}

static int run_start(Invocation *invocation) {
    return change(invocation, "POST", "/start", "running", false);
}

static int run_stop(Invocation *invocation) {
    return change(invocation, "POST", "/stop", "stopped", false);
}

static int run_reboot(Invocation *invocation) {
    return change(invocation, "POST", "/reboot", "running", true);
}

static int run_remove(Invocation *invocation) {
    return change(invocation, "DELETE", NULL, "removed", false);
}

static int run_list(Invocation *invocation) {
    static const Column columns[] = {
        {"SANDBOX", "name"},
        {"STATE", "state"},
        {"NODE", "node"},
        {"CHANNEL", "channel"},
        {"RELEASE", "kernel.release"},
        {"KERNEL", "kernel.digest", SHOW_DIGEST},
        {"MOVING TO", "moving_to.release"},
        {"DETAIL", "detail"},
        {0},
    };

    return remote_list(invocation, "/v1/sandboxes", "sandboxes", columns);
}

static int run_show(Invocation *invocation) {
    static const Column columns[] = {
        {"Sandbox", "name"},
        {"State", "state"},
        {"Detail", "detail"},
        {"Node", "node"},
        {"Accelerator", "accelerator"},
        {"Channel", "channel"},
        {"Release", "kernel.release"},
        {"Kernel", "kernel.digest"},
        {"Moving to", "moving_to.release"},
        {"Last move failed", "move_error"},
        {"Image", "image"},
        {"CPUs", "cpus"},
        {"Memory", "memory_mib", SHOW_MIB},
        {"Disk", "disk_mib", SHOW_MIB},
        {"Labels", "labels"},
        {"Created", "created", SHOW_TIME},
        {0},
    };
    _cleanup_free_ char *path = route("/v1/sandboxes/", operand(invocation, 0), NULL);

    return remote_show(invocation, path, columns);
}

#define NO_WAIT_OPTION \
    { "no-wait", NULL, "Return once the coordinator has stored the request" }

static const Option create_options[] = {
    {"image", "NAME", "Its root filesystem (default: default)"},
    {"channel", "NAME", "The channel whose kernel it follows (default: stable)"},
    {"cpus", "N", "How many CPUs (default: 1)"},
    {"memory", "SIZE", "How much memory (default: 256M)"},
    {"disk", "SIZE", "The size of its writable disk (default: 1G)"},
    {"label", "KEY=VALUE", "A label", .repeats = true},
    NO_WAIT_OPTION,
    {0},
};

static const Option change_options[] = {NO_WAIT_OPTION, {0}};

const Command sandbox_commands[] = {
    {"sandbox create", "[NAME]", 0, 1, "Make a sandbox and boot it",
     "refit sandbox create work --memory 1G --label team=search", create_options, run_create},
    {"sandbox list", NULL, 0, 0, "List the sandboxes", "refit sandbox list", NULL, run_list},
    {"sandbox show", "NAME", 1, 1, "Show one sandbox", "refit sandbox show work", NULL, run_show},
    {"sandbox exec", "NAME COMMAND...", 2, OPERANDS_UNLIMITED,
     "Run a command in a sandbox, and pass on its exit status", "refit sandbox exec work -- uname -r", NULL, exec_run},
    {"sandbox stop", "NAME", 1, 1, "Shut a sandbox down, keeping its disk", "refit sandbox stop work", change_options,
     run_stop},
    {"sandbox start", "NAME", 1, 1, "Boot a stopped or failed sandbox on its channel's kernel",
     "refit sandbox start work", change_options, run_start},
    {"sandbox reboot", "NAME", 1, 1, "Swap a sandbox to a new VM on its channel's kernel", "refit sandbox reboot work",
     change_options, run_reboot},
    {"sandbox rm", "NAME", 1, 1, "Remove a sandbox and delete its disk", "refit sandbox rm work", change_options,
     run_remove},
    {0},
};
