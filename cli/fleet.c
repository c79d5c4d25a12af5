/* refit status, search, channel and token. */
#include <inttypes.h>

#include "cli/figures.h"
#include "lib/base/text.h"

static void print_next_steps(const json_t *steps) {
    JSON_FOREACH(step, steps) {
        print_line("%s%s%s",
                   step_index == 0 ? "Next: " : "Then: ", json_is_true(json_at(step, "urgent")) ? "Urgent. " : "",
                   json_text_at(step, "summary"));
        print_line("        %s", json_text_at(step, "command"));
    }
}

static int run_status(Invocation *invocation) {
    static const Column columns[] = {
        {"Fleet", "fleet"},
        {"Coordinator version", "version"},
        {"Nodes", "nodes.total"},
        {"  online", "nodes.online"},
        {"  under emulation", "nodes.emulated"},
        {"Sandboxes", "sandboxes.total"},
        {"  running", "sandboxes.running"},
        {"  failed", "sandboxes.failed"},
        {"Kernels", "kernels"},
        {"Feeds", "feeds"},
        {"Rollouts under way", "rollouts_under_way"},
        {0},
    };
    _cleanup_json_ json_t *status = NULL, *latency = NULL, *next = NULL;
    int r;

    r = remote_call(invocation, "GET", "/v1/status", NULL, &status);
    if (r < 0)
        return r;

    r = remote_call(invocation, "GET", "/v1/next-steps", NULL, &next);
    if (r < 0)
        return r;

    json_object_set(status, "next_steps", json_at(next, "steps"));

    /* With no advisories there is still a fleet to show, and what is open reads as unknown. */
    if (remote_call(invocation, "GET", "/v1/latency?limit=0&groups=false", NULL, &latency) < 0)
        *invocation->error = (Error){0};
    json_object_set_new(status, "by_remedy", json_or_null(json_incref(json_at(latency, "summary.by_remedy"))));
    if (invocation->json) {
        print_json(status);
        return 0;
    }

    print_record(status, columns);
    putchar('\n');
    print_exposure_by_remedy(status);
    putchar('\n');
    print_next_steps(json_at(next, "steps"));
    print_warnings(latency);
    return 0;
}

static int run_search(Invocation *invocation) {
    static const Column columns[] = {{"KIND", "kind"}, {"NAME", "name"}, {"ABOUT", "detail"}, {0}};
    _cleanup_free_ char *text = strings_join(&invocation->arguments.operands, " "),
                        *path = xstrdup("/v1/search?limit=100");
    _cleanup_json_ json_t *reply = NULL, *rows = json_array();
    int r;

    route_add_query(&path, "text", text);
    r = remote_call(invocation, "GET", path, NULL, &reply);
    if (r < 0)
        return r;

    if (invocation->json) {
        print_json(reply);
        return 0;
    }

    JSON_FOREACH(group, json_at(reply, "groups")) {
        uint64_t more = json_count_at(group, "total") - json_array_size(json_at(group, "matches"));

        json_array_extend(rows, json_at(group, "matches"));
        JSON_FOREACH(match, json_at(group, "matches"))
            json_object_set(match, "kind", json_at(group, "kind"));
        if (more > 0)
            json_array_append_new(rows, JSON_OBJECT({"kind", json_incref(json_at(group, "kind"))},
                                                    {"detail", json_sprintf("and %" PRIu64 " more", more)}));
    }

    if (json_array_size(rows) > 0)
        print_table(rows, columns);
    else
        puts("Nothing matches.");
    print_warnings(reply);
    return 0;
}

static int run_channel_list(Invocation *invocation) {
    static const Column columns[] = {
        {"CHANNEL", "name"},
        {"RELEASE", "kernel.release"},
        {"KERNEL", "kernel.digest", SHOW_DIGEST},
        {"MOVING TO", "target.release"},
        {"ROLLOUT", "rollout"},
        {0},
    };

    return remote_list(invocation, "/v1/channels", "channels", columns);
}

static int run_channel_create(Invocation *invocation) {
    _cleanup_json_ json_t *reply = NULL;
    int r;

    r = remote_post(invocation, "/v1/channels", "name", operand(invocation, 0),
                    (const BodyKey[]){{"kernel", "kernel"}, {0}}, &reply);
    if (r < 0)
        return r;

    return print_outcome(invocation->json, reply, "Created channel %s.", json_text_at(reply, "name"));
}

static int run_channel_remove(Invocation *invocation) {
    return remote_delete(invocation, "/v1/channels/", "Removed channel");
}

static int run_token_create(Invocation *invocation) {
    return remote_issue_token(
        invocation, "/v1/tokens", operand(invocation, 0),
        (const BodyKey[]){{"role", "role"}, {"tenant", "tenant"}, {"lifetime", "lifetime_seconds", AS_SECONDS}, {0}});
}

static int run_token_list(Invocation *invocation) {
    static const Column columns[] = {{"TOKEN", "name"},
                                     {"ROLE", "role"},
                                     {"TENANT", "tenant"},
                                     {"CREATED", "created", SHOW_TIME},
                                     {"EXPIRES", "expires", SHOW_TIME},
                                     {0}};

    return remote_list(invocation, "/v1/tokens", "tokens", columns);
}

static int run_token_revoke(Invocation *invocation) {
    return remote_delete(invocation, "/v1/tokens/", "Revoked token");
}

static const Option channel_create_options[] = {{"kernel", "KERNEL", "The kernel that it starts on"}, {0}};

static const Option token_create_options[] = {
    {"role", "ROLE", "viewer, runner, operator or admin"},
    {"tenant", "NAME", "For a runner: the tenant that it acts for (default: a new one with its name)"},
    {"lifetime", "TIME", "How long it works (default: until it is revoked)"},
    {0},
};

const Command fleet_commands[] = {
    {
        .name = "channel list",
        .summary = "List the channels and their kernels",
        .example = "refit channel list",
        .run = run_channel_list,
    },
    {
        .name = "channel create",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Make a channel",
        .example = "refit channel create testing --kernel 6.1.176",
        .options = channel_create_options,
        .run = run_channel_create,
    },
    {
        .name = "channel rm",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Remove a channel that no sandbox follows",
        .example = "refit channel rm testing",
        .run = run_channel_remove,
    },
    {
        .name = "token create",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Make an API token, which is shown only once",
        .example = "refit token create ci --role runner",
        .options = token_create_options,
        .run = run_token_create,
    },
    {
        .name = "token list",
        .summary = "List the API tokens",
        .example = "refit token list",
        .run = run_token_list,
    },
    {
        .name = "token revoke",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Revoke an API token",
        .example = "refit token revoke ci",
        .run = run_token_revoke,
    },
    {
        .name = "search",
        .operands = "WORD...",
        .operands_min = 1,
        .operands_max = 20,
        .summary = "Find sandboxes, nodes, CVEs and the rest, by id, name, title or source file",
        .example = "refit search algif_aead.c",
        .run = run_search,
    },
    {
        .name = "status",
        .summary = "Show the fleet at a glance",
        .example = "refit status",
        .run = run_status,
    },
    {0},
};
