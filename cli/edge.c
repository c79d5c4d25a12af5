/* refit edge list, and refit sandbox expose. */
#include "cli/remote.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

static int run_list(Invocation *invocation) {
    static const Column columns[] = {
        {"EDGE", "url"},
        {"TOKEN", "token"},
        {"NODES", "nodes"},
        {"COMMANDS", "commands"},
        {"CONNECTIONS", "connections"},
        {"CARRIED", "bytes", SHOW_BYTES},
        {"PREVIEWS AT", "previews"},
        {0},
    };

    return remote_list(invocation, "/v1/edges", "edges", columns);
}

static int withdraw(Invocation *invocation, const char *previews) {
    _cleanup_free_ char *path = xasprintf("%s/", previews), *port_path = route(path, operand(invocation, 1), NULL);
    _cleanup_json_ json_t *reply = NULL;
    int r;

    r = remote_call(invocation, "DELETE", port_path, NULL, &reply);
    if (r < 0)
        return r;

    return print_outcome(invocation->json, reply, "Withdrew the preview of port %s.", operand(invocation, 1));
}

/* The address alone goes to standard output, for a script to take. */
static int expose(Invocation *invocation, const char *previews) {
    static const BodyKey keys[] = {{"ttl", "ttl_seconds", AS_SECONDS}, {"public", "public", AS_FLAG}, {0}};
    _cleanup_json_ json_t *body = json_object(), *reply = NULL;
    uint64_t port;
    int r;

    if (parse_uint(operand(invocation, 1), &port) < 0 || port < 1 || port > UINT16_MAX)
        return error_set(invocation->error, -EINVAL, "the port must be a number from 1 to 65535");

    json_object_set_new(body, "port", json_count(port));
    r = remote_fill_body(invocation, keys, body);
    if (r < 0)
        return r;

    r = remote_call(invocation, "POST", previews, body, &reply);
    if (r < 0)
        return r;

    if (!invocation->json)
        log_info("%s, until %.19sZ.",
                 flag(invocation, "public") ? "It is public" : "It is private to whoever has this whole address",
                 json_text_at(reply, "expires"));
    return print_outcome(invocation->json, reply, "%s", json_text_at(reply, "url"));
}

static int run_expose(Invocation *invocation) {
    static const Column columns[] = {
        {"PORT", "port"}, {"PUBLIC", "public"}, {"EXPIRES", "expires", SHOW_TIME}, {"ADDRESS", "url"}, {0}};
    _cleanup_free_ char *path = route("/v1/sandboxes/", operand(invocation, 0), "/previews");
    bool sets_up = flag(invocation, "ttl") || flag(invocation, "public"), withdraws = flag(invocation, "withdraw");

    if (!operand(invocation, 1) && (sets_up || withdraws))
        return error_set(invocation->error, -EINVAL, "say which port");
    if (withdraws && sets_up)
        return error_set(invocation->error, -EINVAL, "--withdraw goes with neither --ttl nor --public");

    if (!operand(invocation, 1))
        return remote_list(invocation, path, "previews", columns);
    return withdraws ? withdraw(invocation, path) : expose(invocation, path);
}

static const Option expose_options[] = {
    {"ttl", "TIME", "How long the address works (default: 1h)"},
    {"public", NULL, "Ask visitors for no key"},
    {"withdraw", NULL, "End the port's preview, and its open connections"},
    {0},
};

const Command edge_commands[] = {
    {
        .name = "sandbox expose",
        .operands = "NAME [PORT]",
        .operands_min = 1,
        .operands_max = 2,
        .summary = "Give a server in a sandbox an HTTPS address, or with no port list those",
        .example = "refit sandbox expose work 3000 --ttl 8h",
        .options = expose_options,
        .run = run_expose,
    },
    {
        .name = "edge list",
        .summary = "List the edges that are in touch, and what each carries",
        .example = "refit edge list",
        .run = run_list,
    },
    {0},
};
