/* refit status, node, channel, image and token. */
#include "cli/remote.h"
#include "common/text.h"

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

/* The token alone goes to standard output, so that it can be sent to a file. */
static int issue_token(Invocation *invocation, const char *path, const char *name, const BodyKey *keys) {
    _cleanup_json_ json_t *reply = NULL;
    int r = remote_post(invocation, path, "name", name, keys, &reply);

    return r < 0 ? r : print_outcome(invocation->json, reply, "%s", json_text_at(reply, "token"));
}

static int run_node_token(Invocation *invocation) {
    return issue_token(
        invocation, "/v1/join-tokens", NULL,
        (const BodyKey[]){{"lifetime", "lifetime_seconds", AS_SECONDS}, {"uses", "uses", AS_COUNT}, {0}});
}

static int run_node_list(Invocation *invocation) {
    static const Column columns[] = {
        {"NODE", "name"},
        {"STATE", "state"},
        {"ACCELERATOR", "accelerator"},
        {"SANDBOXES", "sandboxes"},
        {"SPARES", "spares"},
        {"MEMORY", "memory_mib_used", SHOW_MIB},
        {"OF", "memory_mib", SHOW_MIB},
        {"CPUS", "cpus_used"},
        {"OF", "cpus"},
        {"WARNINGS", "warnings"},
        {0},
    };

    return remote_list(invocation, "/v1/nodes", "nodes", columns);
}

static int run_node_show(Invocation *invocation) {
    static const Column columns[] = {
        {"Node", "name"},
        {"State", "state"},
        {"Accelerator", "accelerator"},
        {"Agent version", "version"},
        {"Joined", "joined", SHOW_TIME},
        {"Sandboxes", "sandboxes"},
        {"Memory", "memory_mib", SHOW_MIB},
        {"  in use", "memory_mib_used", SHOW_MIB},
        {"CPUs", "cpus"},
        {"  in use", "cpus_used"},
        {"Kernels ready", "kernels", SHOW_DIGEST},
        {"Warnings", "warnings"},
        {0},
    };
    _cleanup_free_ char *path = route("/v1/nodes/", operand(invocation, 0), NULL);

    return remote_show(invocation, path, columns);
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
    int r = remote_post(invocation, "/v1/channels", "name", operand(invocation, 0),
                        (const BodyKey[]){{"kernel", "kernel"}, {0}}, &reply);

    return r < 0 ? r : print_outcome(invocation->json, reply, "Created channel %s.", json_text_at(reply, "name"));
}

static int run_channel_remove(Invocation *invocation) {
    return remote_delete(invocation, "/v1/channels/", "Removed channel");
}

static int run_image_import(Invocation *invocation) {
    _cleanup_free_ char *path = route("/v1/images/", option(invocation, "name") ?: "default", NULL);
    _cleanup_json_ json_t *reply = NULL;
    int r = remote_upload(invocation, "PUT", path, operand(invocation, 0), &reply);

    return r < 0 ? r
                 : print_outcome(invocation->json, reply, "Imported image %s (%s).", json_text_at(reply, "name"),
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
    return issue_token(invocation, "/v1/tokens", operand(invocation, 0),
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

static const Option node_token_options[] = {
    {"lifetime", "TIME", "How long it works (default: 1h)"},
    {"uses", "N", "How many nodes may join with it (default: 1)"},
    {0},
};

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
    {"node token", NULL, 0, 0, "Make a token with which a host can join", "refit node token > join-token",
     node_token_options, run_node_token},
    {"node list", NULL, 0, 0, "List the nodes", "refit node list", NULL, run_node_list},
    {"node show", "NAME", 1, 1, "Show one node", "refit node show host-1", NULL, run_node_show},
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
