/* refit status, channel, image and token. */
#include "cli/figures.h"
#include "lib/base/text.h"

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
    _cleanup_json_ json_t *status = NULL, *latency = NULL;
    int r;

    r = remote_call(invocation, "GET", "/v1/status", NULL, &status);
    if (r < 0)
        return r;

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
    print_warnings(latency);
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

static int run_image_import(Invocation *invocation) {
    _cleanup_free_ char *path = route("/v1/images/", text_or(option(invocation, "name"), "default"), NULL);
    _cleanup_json_ json_t *reply = NULL;
    int r;

    r = remote_upload(invocation, "PUT", path, operand(invocation, 0), &reply);
    if (r < 0)
        return r;

    return print_outcome(invocation->json, reply, "Imported image %s (%s).", json_text_at(reply, "name"),
                         FORMAT_SIZE(json_count_at(reply, "size")));
}

static int run_image_list(Invocation *invocation) {
    static const Column columns[] = {
        {"IMAGE", "name"},
        {"DIGEST", "digest", SHOW_DIGEST},
        {"SIZE", "size", SHOW_BYTES},
        {"IMPORTED", "imported", SHOW_TIME},
        {0},
    };

    return remote_list(invocation, "/v1/images", "images", columns);
}

static int run_image_remove(Invocation *invocation) {
    return remote_delete(invocation, "/v1/images/", "Removed image");
}

static int run_token_create(Invocation *invocation) {
    return remote_issue_token(invocation, "/v1/tokens", operand(invocation, 0),
                              (const BodyKey[]){{"role", "role"}, {"lifetime", "lifetime_seconds", AS_SECONDS}, {0}});
}

static int run_token_list(Invocation *invocation) {
    static const Column columns[] = {
        {"TOKEN", "name"}, {"ROLE", "role"}, {"CREATED", "created", SHOW_TIME}, {"EXPIRES", "expires", SHOW_TIME}, {0}};

    return remote_list(invocation, "/v1/tokens", "tokens", columns);
}

static int run_token_revoke(Invocation *invocation) {
    return remote_delete(invocation, "/v1/tokens/", "Revoked token");
}

static const Option channel_create_options[] = {{"kernel", "KERNEL", "The kernel that it starts on"}, {0}};
static const Option image_import_options[] = {{"name", "NAME", "What to call it (default: default)"}, {0}};

static const Option token_create_options[] = {
    {"role", "ROLE", "viewer, runner, operator or admin"},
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
        .name = "image import",
        .operands = "FILE",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Store a root filesystem: a tar, compressed or not, or an ext4 file",
        .example = "refit image import debian.tar.gz --name debian",
        .options = image_import_options,
        .run = run_image_import,
    },
    {
        .name = "image list",
        .summary = "List the images",
        .example = "refit image list",
        .run = run_image_list,
    },
    {
        .name = "image rm",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Remove an image that no sandbox uses",
        .example = "refit image rm debian",
        .run = run_image_remove,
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
        .name = "status",
        .summary = "Show the fleet at a glance",
        .example = "refit status",
        .run = run_status,
    },
    {0},
};
