/* refit sandbox: a sandbox's life, from create to rm. */
#include "cli/remote.h"
#include "lib/base/log.h"
#include "lib/base/program.h"
#include "lib/base/text.h"
#include "lib/machine/settings.h"

#define VALUE_NAME_COUNT "N"
#define VALUE_NAME_MIB "SIZE"
#define SETTING_OPTION(name, flag, unit, initial, least, most, help) {(flag), VALUE_NAME_##unit, (help)},
#define SETTING_KEY(name, flag, unit, ...) {(flag), #name, AS_##unit},

#define POLL_USEC (50 * USEC_PER_MSEC)
#define DEFAULT_HOLD_SEC 600
#define EXPLAIN_AFTER_USEC (5 * USEC_PER_SEC)

static bool is_settled(const json_t *sandbox) {
    const char *state = json_text_at(sandbox, "state");

    return streq(state, "stopped") || streq(state, "failed") ||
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
    _cleanup_free_ char *path = route("/v1/sandboxes/", json_text_at(*sandbox, "name"), NULL), *explained = xstrdup("");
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

typedef struct Action {
    const char *method, *suffix;
    const char *expected; /* the state that means success; NULL for any */
    bool boots;           /* success also needs the last move to have worked */
    bool needs_node;      /* the state stays as it is, but the change needs a node that is not silent */
} Action;

static const char *verb_for_state(const char *state) {
    if (streq(state, "running"))
        return "is still";
    return streq(state, "failed") ? "has" : "is";
}

/* Waits for the action to take effect, and leaves `*sandbox` as it ended up. */
static int follow(Invocation *invocation, const Action *action, json_t **sandbox) {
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
    if (streq(state, text_or(action->expected, "running")) && (!action->boots || isempty(problem)))
        return 0;

    return error_set(invocation->error, -EIO, "sandbox %s %s %s%s%s", json_text_at(*sandbox, "name"),
                     verb_for_state(state), state, isempty(problem) ? "" : ": ", problem);
}

static void print_state(const json_t *sandbox) {
    const char *name = json_text_at(sandbox, "name"), *state = json_text_at(sandbox, "state");

    if (streq(state, "running"))
        print_line("Sandbox %s is running on node %s, with Linux %s.", name, json_text_at(sandbox, "node"),
                   json_text_at(sandbox, "kernel.release"));
    else
        print_line("Sandbox %s is %s.", name, state);
}

static int run_create(Invocation *invocation) {
    static const BodyKey keys[] = {
        {"image", "image"},
        {"channel", "channel"},
        {"policy", "policy"},
        {"secret", "secrets", AS_LIST},
        {"budget", "budget", AS_BUDGET},
        {"task-budget", "task_budget", AS_BUDGET},
        MACHINE_SETTINGS(SETTING_KEY) /* each ends with a comma */
        {"label", "labels", AS_PAIRS},
        {"ttl", "ttl_seconds", AS_SECONDS},
        {"env", "environment", AS_PAIRS},
        {"command", "command", AS_SHELL_COMMAND},
        {"health", "health", AS_SHELL_COMMAND},
        {"pre-stop", "pre_stop", AS_SHELL_COMMAND},
        {0},
    };
    _cleanup_json_ json_t *sandbox = NULL;
    int r;

    r = remote_post(invocation, "/v1/sandboxes", "name", operand(invocation, 0), keys, &sandbox);
    if (r < 0)
        return r;

    r = follow(invocation, &(Action){.expected = "running"}, &sandbox);
    if (r < 0)
        return r;

    print_result(invocation->json, sandbox, print_state);
    return 0;
}

static char *list_path(const Invocation *invocation) {
    char *path = xstrdup("/v1/sandboxes");

    route_add_query(&path, "selector", option(invocation, "selector"));
    return path;
}

/* {"sandboxes": [...]}, with at least a name for each. */
static int choose_sandboxes(Invocation *invocation, json_t **ret) {
    _cleanup_free_ char *path = list_path(invocation);

    if (!operand(invocation, 0) == !flag(invocation, "selector"))
        return error_set(invocation->error, -EINVAL, "give either a sandbox's name or --selector");
    if (flag(invocation, "selector"))
        return remote_call(invocation, "GET", path, NULL, ret);

    *ret = json_build("{s[{so}]}", "sandboxes", "name", json_text(operand(invocation, 0)));
    return 0;
}

/* Sends every request before it waits for any. With a selector, one sandbox's failure does not stop the rest. */
static int change(Invocation *invocation, const Action *action, const json_t *body) {
    _cleanup_json_ json_t *chosen = NULL, *result = json_build("{s[]}", "sandboxes");
    json_t *changed = json_at(result, "sandboxes");
    bool is_many = flag(invocation, "selector"), failed = false;
    int r;

    r = choose_sandboxes(invocation, &chosen);
    if (r < 0)
        return r;

    JSON_FOREACH(sandbox, json_at(chosen, "sandboxes")) {
        _cleanup_free_ char *path = route("/v1/sandboxes/", json_text_at(sandbox, "name"), action->suffix);
        json_t *reply;

        r = remote_call(invocation, action->method, path, body, &reply);
        if (r < 0 && !is_many)
            return r;
        if (r < 0) {
            log_error("%s", invocation->error->message);
            failed = true;
            continue;
        }

        json_array_append_new(changed, reply);
    }

    JSON_FOREACH(reply, changed) {
        json_t *sandbox = json_incref(reply);

        r = follow(invocation, action, &sandbox);
        json_array_set_new(changed, reply_index, sandbox);
        if (r < 0 && !is_many)
            return r;
        if (r < 0) {
            log_error("%s", invocation->error->message);
            failed = true;
            continue;
        }

        if (!invocation->json)
            print_state(sandbox);
    }

    if (invocation->json)
        print_json(is_many ? result : json_array_get(changed, 0));
    else if (!failed && json_array_size(changed) == 0)
        puts("No sandbox matches.");
    return failed;
}

static int run_update(Invocation *invocation) {
    static const BodyKey keys[] = {
        {"channel", "channel"},
        {"allow-reopen", "allow_reopen", AS_FLAG},
        {"policy", "policy"},
        {"label", "labels", AS_PAIRS},
        {"remove-label", "remove_labels", AS_LIST},
        {"secret", "add_secrets", AS_LIST},
        {"remove-secret", "remove_secrets", AS_LIST},
        {"budget", "budget", AS_BUDGET},
        {"task-budget", "task_budget", AS_BUDGET},
        {"ttl", "ttl_seconds", AS_SECONDS},
        {0},
    };
    _cleanup_json_ json_t *body = json_object();
    Action action = {.method = "PATCH", .boots = true};
    int r;

    r = remote_fill_body(invocation, keys, body);
    if (r < 0)
        return r;

    if (json_object_size(body) == 0)
        return error_set(invocation->error, -EINVAL, "say what to change; see `refit sandbox update --help`");

    action.needs_node = json_at(body, "policy") || json_at(body, "remove_secrets") || json_at(body, "budget") ||
                        json_at(body, "task_budget");
    return change(invocation, &action, body);
}

static int run_start(Invocation *invocation) {
    return change(invocation, &(Action){.method = "POST", .suffix = "/start", .expected = "running"}, NULL);
}

static int run_stop(Invocation *invocation) {
    return change(invocation, &(Action){.method = "POST", .suffix = "/stop", .expected = "stopped"}, NULL);
}

static int run_reboot(Invocation *invocation) {
    return change(invocation, &(Action){.method = "POST", .suffix = "/reboot", .expected = "running", .boots = true},
                  NULL);
}

static int run_remove(Invocation *invocation) {
    return change(invocation, &(Action){.method = "DELETE", .expected = "removed"}, NULL);
}

static int run_hold(Invocation *invocation) {
    _cleanup_free_ char *path = route("/v1/sandboxes/", operand(invocation, 0), "/hold");
    _cleanup_json_ json_t *body = json_build("{si}", "seconds", flag(invocation, "release") ? 0 : DEFAULT_HOLD_SEC);
    _cleanup_json_ json_t *sandbox = NULL;
    int r;

    if (flag(invocation, "release") && flag(invocation, "for"))
        return error_set(invocation->error, -EINVAL, "give either --for or --release");

    r = remote_fill_body(invocation, (const BodyKey[]){{"for", "seconds", AS_SECONDS}, {0}}, body);
    if (r < 0)
        return r;

    r = remote_call(invocation, "POST", path, body, &sandbox);
    if (r < 0)
        return r;

    if (json_is_null(json_at(sandbox, "held_until")))
        return print_outcome(invocation->json, sandbox, "Sandbox %s is not held.", json_text_at(sandbox, "name"));
    return print_outcome(invocation->json, sandbox, "Sandbox %s is held until %.19sZ, or the deadline of a drain.",
                         json_text_at(sandbox, "name"), json_text_at(sandbox, "held_until"));
}

static int run_list(Invocation *invocation) {
    static const Column columns[] = {
        {"SANDBOX", "name"},
        {"STATE", "state"},
        {"HEALTH", "health"},
        {"NODE", "node"},
        {"CHANNEL", "channel"},
        {"RELEASE", "kernel.release"},
        {"KERNEL", "kernel.digest", SHOW_DIGEST},
        {"MOVING TO", "moving_to.release"},
        {"CONTAINED FOR", "contained_for"},
        {"LABELS", "labels"},
        {"DETAIL", "detail"},
        {0},
    };
    _cleanup_free_ char *path = list_path(invocation);

    route_add_query(&path, "may_run", option(invocation, "may-run"));
    return remote_list(invocation, path, "sandboxes", columns);
}

static int run_show(Invocation *invocation) {
    static const Column columns[] = {
        {"Sandbox", "name"},
        {"State", "state"},
        {"Detail", "detail"},
        {"Health", "health"},
        {"Node", "node"},
        {"VMM", "vmm"},
        {"Accelerator", "accelerator"},
        {"Channel", "channel"},
        {"Release", "kernel.release"},
        {"Kernel", "kernel.digest"},
        {"Moving to", "moving_to.release"},
        {"Last move failed", "move_error"},
        {"Image", "image"},
        {"Policy", "policy"},
        {"Contained for", "contained_for"},
        {"Held until", "held_until", SHOW_TIME},
        {"Secrets", "secrets"},
        {"Spent", "spent", SHOW_AMOUNTS},
        {"Budget", "budget", SHOW_AMOUNTS},
        {"Task budget", "task_budget", SHOW_AMOUNTS},
        {"CPUs", "cpus"},
        {"Memory", "memory_mib", SHOW_MIB},
        {"Disk", "disk_mib", SHOW_MIB},
        {"Labels", "labels"},
        {"Command", "command"},
        {"Created", "created", SHOW_TIME},
        {"Expires", "expires", SHOW_TIME},
        {0},
    };
    _cleanup_free_ char *path = route("/v1/sandboxes/", operand(invocation, 0), NULL);

    return remote_show(invocation, path, columns);
}

#define SELECTOR_OPTION \
    { "selector", "LABELS", "Those with these labels, as in team=search,!keep", .letter = 'l' }

#define ALLOWANCE_OPTIONS                                                                                    \
    {"secret", "NAME", "A secret whose key its tasks may use", .repeats = true},                             \
        {"budget", "LIMITS", "For its secrets, as in money=5,requests=1000,bytes=2G; none lifts a limit"}, { \
        "task-budget", "LIMITS", "The same, for each of its tasks"                                           \
    }

static const Option create_options[] = {
    {"image", "NAME", "Its root filesystem (default: default)"},
    {"channel", "NAME", "The channel whose kernel it follows (default: stable)"},
    {"policy", "NAME", "What it may reach (default: the policy named default, or else nothing)"},
    ALLOWANCE_OPTIONS,
    MACHINE_SETTINGS(SETTING_OPTION) /* each ends with a comma */
    {"label", "KEY=VALUE", "A label", .repeats = true},
    {"ttl", "TIME", "Remove it after this long"},
    {"env", "NAME=VALUE", "A variable for all of its commands", .repeats = true, .letter = 'e'},
    {"command", "SCRIPT", "A shell command to start at every boot"},
    {"health", "SCRIPT", "A shell command that succeeds while it is healthy"},
    {"pre-stop", "SCRIPT", "A shell command to run when it is drained"},
    NO_WAIT_OPTION,
    {0},
};

static const Option update_options[] = {
    {"label", "KEY=VALUE", "Set a label", .repeats = true},
    {"remove-label", "KEY", "Remove a label", .repeats = true},
    {"policy", "NAME", "Change what it may reach, for its open connections too"},
    ALLOWANCE_OPTIONS,
    {"remove-secret", "NAME", "Take a secret away, from its running tasks too", .repeats = true},
    {"channel", "NAME", "Follow this channel, and move to its kernel"},
    {"allow-reopen", NULL, "Even if that kernel is older than the sandbox's own"},
    {"ttl", "TIME", "Remove it this long from now; 0 for never"},
    SELECTOR_OPTION,
    NO_WAIT_OPTION,
    {0},
};

static const Option change_options[] = {SELECTOR_OPTION, NO_WAIT_OPTION, {0}};

static const Option hold_options[] = {
    {"for", "TIME", "How long from now (default: 10m)"},
    {"release", NULL, "End the hold"},
    {0},
};

const Command sandbox_commands[] = {
    {
        .name = "sandbox create",
        .operands = "[NAME]",
        .operands_max = 1,
        .summary = "Make a sandbox and boot it",
        .example = "refit sandbox create work --memory 1G --label team=search",
        .options = create_options,
        .run = run_create,
    },
    {
        .name = "sandbox list",
        .summary = "List the sandboxes",
        .example = "refit sandbox list --selector team=search",
        .options =
            (const Option[]){SELECTOR_OPTION,
                             {"may-run", "KERNEL", "Only those that run this kernel, or are moving to or from it"},
                             {0}},
        .run = run_list,
    },
    {
        .name = "sandbox show",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Show one sandbox",
        .example = "refit sandbox show work",
        .run = run_show,
    },
    {
        .name = "sandbox update",
        .operands = "[NAME]",
        .operands_max = 1,
        .summary = "Change a sandbox",
        .example = "refit sandbox update work --ttl 2h",
        .options = update_options,
        .run = run_update,
    },
    {
        .name = "sandbox stop",
        .operands = "[NAME]",
        .operands_max = 1,
        .summary = "Shut a sandbox down, keeping its disk",
        .example = "refit sandbox stop work",
        .options = change_options,
        .run = run_stop,
    },
    {
        .name = "sandbox start",
        .operands = "[NAME]",
        .operands_max = 1,
        .summary = "Boot a stopped or failed sandbox",
        .example = "refit sandbox start work",
        .options = change_options,
        .run = run_start,
    },
    {
        .name = "sandbox reboot",
        .operands = "[NAME]",
        .operands_max = 1,
        .summary = "Swap a sandbox to a new VM, on its channel's kernel unless its own is newer",
        .example = "refit sandbox reboot work",
        .options = change_options,
        .run = run_reboot,
    },
    {
        .name = "sandbox hold",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Have a drain wait, up to its deadline, while the sandbox goes on taking commands",
        .example = "refit sandbox hold work --for 20m",
        .options = hold_options,
        .run = run_hold,
    },
    {
        .name = "sandbox rm",
        .operands = "[NAME]",
        .operands_max = 1,
        .summary = "Remove a sandbox and delete its disk",
        .example = "refit sandbox rm work",
        .options = change_options,
        .run = run_remove,
    },
    {0},
};
