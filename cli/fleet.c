/* refit status, channel, image and token. */
#include "cli/remote.h"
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

    return remote_show(invocation, "/v1/status", columns);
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
    {"channel list", NULL, 0, 0, "List the channels and their kernels", "refit channel list", NULL, run_channel_list},
    {"channel create", "NAME", 1, 1, "Make a channel", "refit channel create testing --kernel 6.1.176",
     channel_create_options, run_channel_create},
    {"channel rm", "NAME", 1, 1, "Remove a channel that no sandbox follows", "refit channel rm testing", NULL,
     run_channel_remove},
    {"image import", "FILE", 1, 1, "Store a root filesystem: a tar, compressed or not, or an ext4 file",
     "refit image import debian.tar.gz --name debian", image_import_options, run_image_import},
    {"image list", NULL, 0, 0, "List the images", "refit image list", NULL, run_image_list},
    {"image rm", "NAME", 1, 1, "Remove an image that no sandbox uses", "refit image rm debian", NULL, run_image_remove},
    {"token create", "NAME", 1, 1, "Make an API token, which is shown only once", "refit token create ci --role runner",
     token_create_options, run_token_create},
    {"token list", NULL, 0, 0, "List the API tokens", "refit token list", NULL, run_token_list},
    {"token revoke", "NAME", 1, 1, "Revoke an API token", "refit token revoke ci", NULL, run_token_revoke},
    {"status", NULL, 0, 0, "Show the fleet at a glance", "refit status", NULL, run_status},
    {0},
};
