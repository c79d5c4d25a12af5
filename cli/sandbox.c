/* refit sandbox: a sandbox's life, from create to rm. */
#include "cli/remote.h"
#include "cli/sandbox-action.h"
#include "cli/sandbox-views.h"
#include "lib/base/log.h"
#include "lib/base/program.h"
#include "lib/base/text.h"
#include "lib/machine/settings.h"

#define VALUE_NAME_COUNT "N"
#define VALUE_NAME_MIB "SIZE"
#define SETTING_OPTION(name, flag, unit, initial, least, most, help) {(flag), VALUE_NAME_##unit, (help)},
#define SETTING_KEY(name, flag, unit, ...) {(flag), #name, AS_##unit},

#define DEFAULT_HOLD_SEC 600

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
        {"tenant", "tenant"},
        {"channel", "channel"},
        {"policy", "policy"},
        {"secret", "secrets", AS_LIST},
        {"budget", "budget", AS_BUDGET},
        {"task-budget", "task_budget", AS_BUDGET},
        MACHINE_SETTINGS(SETTING_KEY) /* each ends with a comma */
        {"label", "labels", AS_PAIRS},
        {"ttl", "ttl_seconds", AS_SECONDS},
        {"on-expiry", "on_expiry"},
        {"idle", "idle_seconds", AS_SECONDS},
        {"cold", "cold", AS_FLAG},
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

    r = action_follow(invocation, &(Action){.expected = "running"}, &sandbox);
    if (r < 0)
        return r;

    print_result(invocation->json, sandbox, print_state);
    return 0;
}

static bool picks_many(const Invocation *invocation) {
    return flag(invocation, "selector") || flag(invocation, "tenant");
}

/* {"sandboxes": [...]}, with at least a name for each. */
static int choose_sandboxes(Invocation *invocation, json_t **ret) {
    _cleanup_free_ char *path = sandbox_list_path(invocation);

    if (!operand(invocation, 0) == !picks_many(invocation))
        return error_set(invocation->error, -EINVAL, "give either a sandbox's name, or --selector or --tenant");
    if (picks_many(invocation))
        return remote_call(invocation, "GET", path, NULL, ret);

    *ret = json_build("{s[{so}]}", "sandboxes", "name", json_text(operand(invocation, 0)));
    return 0;
}

/* Sends every request before it waits for any. With a selector, one sandbox's failure does not stop the rest. */
static int change(Invocation *invocation, const Action *action, const json_t *body) {
    _cleanup_json_ json_t *chosen = NULL, *result = json_build("{s[]}", "sandboxes");
    json_t *changed = json_at(result, "sandboxes");
    bool is_many = picks_many(invocation), failed = false;
    int r;

    r = choose_sandboxes(invocation, &chosen);
    if (r < 0)
        return r;

    JSON_FOREACH(sandbox, json_at(chosen, "sandboxes")) {
        _cleanup_free_ char *path = sandbox_route(sandbox, action->suffix);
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

        r = action_follow(invocation, action, &sandbox);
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
        {"carry", "cold", AS_NEGATION},
        {"secret", "add_secrets", AS_LIST},
        {"remove-secret", "remove_secrets", AS_LIST},
        {"budget", "budget", AS_BUDGET},
        {"task-budget", "task_budget", AS_BUDGET},
        {"ttl", "ttl_seconds", AS_SECONDS},
        {"on-expiry", "on_expiry"},
        {"idle", "idle_seconds", AS_SECONDS},
        {"cold", "cold", AS_FLAG},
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

static int run_pause(Invocation *invocation) {
    return change(invocation, &(Action){.method = "POST", .suffix = "/pause", .expected = "paused"}, NULL);
}

static int run_resume(Invocation *invocation) {
    return change(invocation, &(Action){.method = "POST", .suffix = "/resume", .expected = "running", .restores = true},
                  NULL);
}

static void remove_failed_fork(Invocation *invocation, const json_t *sandbox) {
    _cleanup_free_ char *path = route("/v1/sandboxes/", json_text_at(sandbox, "id"), NULL);
    const Error cause = *invocation->error;

    remote_call(invocation, "DELETE", path, NULL, NULL);
    *invocation->error = cause;
}

static int run_fork(Invocation *invocation) {
    static const BodyKey keys[] = {
        {"ttl", "ttl_seconds", AS_SECONDS},
        {"budget", "budget", AS_BUDGET},
        {"task-budget", "task_budget", AS_BUDGET},
        {0},
    };
    _cleanup_free_ char *path = route("/v1/sandboxes/", operand(invocation, 0), "/fork");
    _cleanup_json_ json_t *sandbox = NULL;
    int r;

    r = remote_post(invocation, path, "name", operand(invocation, 1), keys, &sandbox);
    if (r < 0)
        return r;

    r = action_follow(invocation, &(Action){.expected = "running", .restores = true}, &sandbox);
    if (r < 0 && streq(json_text_at(sandbox, "state"), "failed"))
        remove_failed_fork(invocation, sandbox);
    if (r < 0)
        return r;

    print_result(invocation->json, sandbox, print_state);
    return 0;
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

#define SELECTOR_OPTIONS                                                                         \
    {"selector", "LABELS", "Those with these labels, as in team=search,!keep", .letter = 'l'}, { \
        "tenant", "NAME", "Those of this tenant"                                                 \
    }

#define ALLOWANCE_OPTIONS                                                                                    \
    {"secret", "NAME", "A secret whose key its tasks may use", .repeats = true},                             \
        {"budget", "LIMITS", "For its secrets, as in money=5,requests=1000,bytes=2G; none lifts a limit"}, { \
        "task-budget", "LIMITS", "The same, for each of its tasks"                                           \
    }

static const Option create_options[] = {
    {"tenant", "NAME", "Whose it is (default: a runner's own tenant, or else none)"},
    {"image", "NAME", "Its root filesystem (default: default)"},
    {"channel", "NAME", "The channel whose kernel it follows (default: stable)"},
    {"policy", "NAME", "What it may reach (default: the policy named default, or else nothing)"},
    ALLOWANCE_OPTIONS,
    MACHINE_SETTINGS(SETTING_OPTION) /* each ends with a comma */
    {"label", "KEY=VALUE", "A label", .repeats = true},
    {"ttl", "TIME", "Remove it after this long"},
    {"on-expiry", "ACTION", "What the end of its time to live does: remove (the default), pause or stop"},
    {"idle", "TIME", "Pause it when nobody has used it for this long; a command or a connection wakes it"},
    {"cold", NULL, "At a swap, drain it and boot it afresh, and do not carry its processes"},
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
    {"on-expiry", "ACTION", "What the end of its time to live does: remove (the default), pause or stop"},
    {"idle", "TIME", "Pause it when nobody has used it for this long; 0 for never"},
    {"cold", NULL, "At a swap, drain it and boot it afresh"},
    {"carry", NULL, "At a swap, carry its processes, which is the default"},
    SELECTOR_OPTIONS,
    NO_WAIT_OPTION,
    {0},
};

static const Option change_options[] = {SELECTOR_OPTIONS, NO_WAIT_OPTION, {0}};

static const Option fork_options[] = {
    {"ttl", "TIME", "Remove the copy after this long (default: when the original is due)"},
    {"budget", "LIMITS", "For the copy's secrets (default: the original's limits, with nothing spent)"},
    {"task-budget", "LIMITS", "The same, for each of its tasks"},
    NO_WAIT_OPTION,
    {0},
};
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
            (const Option[]){SELECTOR_OPTIONS,
                             {"may-run", "KERNEL", "Only those that run this kernel, or are moving to or from it"},
                             {"exposed-to", "CVE",
                              "Only those that have this CVE; or any CVE with this remedy; or, with any, any CVE"},
                             {"node", "NAME", "Only those on this node"},
                             {0}},
        .run = sandbox_run_list,
    },
    {
        .name = "sandbox show",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Show one sandbox",
        .example = "refit sandbox show work",
        .run = sandbox_run_show,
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
        .summary = "Drain a sandbox and boot it afresh, on its channel's kernel unless its own is newer",
        .example = "refit sandbox reboot work",
        .options = change_options,
        .run = run_reboot,
    },
    {
        .name = "sandbox pause",
        .operands = "[NAME]",
        .operands_max = 1,
        .summary = "Save a sandbox's processes to its disk, and free its memory and CPUs",
        .example = "refit sandbox pause work",
        .options = change_options,
        .run = run_pause,
    },
    {
        .name = "sandbox resume",
        .operands = "[NAME]",
        .operands_max = 1,
        .summary = "Let a paused sandbox go on where it was, on its channel's kernel",
        .example = "refit sandbox resume work",
        .options = change_options,
        .run = run_resume,
    },
    {
        .name = "sandbox fork",
        .operands = "NAME [NEW]",
        .operands_min = 1,
        .operands_max = 2,
        .summary = "Copy a sandbox, with its disk and its processes",
        .example = "refit sandbox fork work experiment",
        .options = fork_options,
        .run = run_fork,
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
