/* refit tenant. */
#include "cli/remote.h"
#include "lib/base/text.h"

static void print_tenant(const json_t *tenant) {
    static const Column columns[] = {
        {"Tenant", "name"},
        {"Tokens", "tokens"},
        {"Policies", "policies"},
        {"Secrets", "secrets"},
        {"Shared images", "images"},
        {"Spent", "spent", SHOW_AMOUNTS},
        {"Budget", "budget", SHOW_AMOUNTS},
        {"Refusals", "refusals"},
        {"Created", "created", SHOW_TIME},
        {0},
    };
    static const Column limits[] = {
        {"sandboxes", "sandboxes"},
        {"CPUs", "cpus"},
        {"memory", "memory_mib", SHOW_MIB},
        {"disk", "disk_mib", SHOW_MIB},
        {"own images", "images_mib", SHOW_MIB},
        {"commands", "commands"},
        {"connections", "connections"},
        {"requests a second", "requests_per_second"},
    };
    _cleanup_json_ json_t *rows = json_array();

    ARRAY_FOREACH(limit, limits, ELEMENTSOF(limits)) {
        _cleanup_free_ char *used = format_at(json_at(tenant, "used"), limit->path, limit->format),
                            *quota = format_at(json_at(tenant, "quota"), limit->path, limit->format);

        json_array_append_new(rows, json_build("{ss ss ss}", "name", limit->heading, "used", used, "quota", quota));
    }

    print_record(tenant, columns);
    putchar('\n');
    print_table(rows, (const Column[]){{"LIMIT", "name"}, {"USED", "used"}, {"QUOTA", "quota"}, {0}});
}

static int run_set(Invocation *invocation) {
    static const BodyKey keys[] = {
        {"policy", "add_policies", AS_LIST}, {"remove-policy", "remove_policies", AS_LIST},
        {"secret", "add_secrets", AS_LIST},  {"remove-secret", "remove_secrets", AS_LIST},
        {"image", "add_images", AS_LIST},    {"remove-image", "remove_images", AS_LIST},
        {"budget", "budget", AS_BUDGET},     {0},
    };
    static const BodyKey quota_keys[] = {
        {"sandboxes", "sandboxes", AS_COUNT},
        {"cpus", "cpus", AS_COUNT},
        {"memory", "memory_mib", AS_MIB},
        {"disk", "disk_mib", AS_MIB},
        {"image-space", "images_mib", AS_MIB},
        {"commands", "commands", AS_COUNT},
        {"connections", "connections", AS_COUNT},
        {"requests", "requests_per_second", AS_COUNT},
        {0},
    };
    _cleanup_free_ char *path = route("/v1/tenants/", operand(invocation, 0), NULL);
    _cleanup_json_ json_t *body = json_build("{s{}}", "quota"), *tenant = NULL;
    int r;

    r = remote_fill_body(invocation, keys, body);
    if (r < 0)
        return r;

    r = remote_fill_body(invocation, quota_keys, json_at(body, "quota"));
    if (r < 0)
        return r;

    r = remote_call(invocation, "PUT", path, body, &tenant);
    if (r < 0)
        return r;

    print_result(invocation->json, tenant, print_tenant);
    return 0;
}

static int run_list(Invocation *invocation) {
    static const Column columns[] = {
        {"TENANT", "name"},
        {"TOKENS", "tokens"},
        {"SANDBOXES", "used.sandboxes"},
        {"OF", "quota.sandboxes"},
        {"MEMORY", "used.memory_mib", SHOW_MIB},
        {"OF", "quota.memory_mib", SHOW_MIB},
        {"DISK", "used.disk_mib", SHOW_MIB},
        {"OF", "quota.disk_mib", SHOW_MIB},
        {"SPENT", "spent.money"},
        {"BUDGET", "budget", SHOW_AMOUNTS},
        {0},
    };

    return remote_list(invocation, "/v1/tenants", "tenants", columns);
}

static int run_show(Invocation *invocation) {
    _cleanup_free_ char *path = route("/v1/tenants/", operand(invocation, 0), NULL);
    _cleanup_json_ json_t *tenant = NULL;
    int r;

    r = remote_call(invocation, "GET", path, NULL, &tenant);
    if (r < 0)
        return r;

    print_result(invocation->json, tenant, print_tenant);
    return 0;
}

static int run_remove(Invocation *invocation) {
    return remote_delete(invocation, "/v1/tenants/", "Removed tenant");
}

static void export_usage(const json_t *reply) {
    static const Column columns[] = {
        {"from", "from"},
        {"to", "to"},
        {"period", "period"},
        {"tenant", "tenant"},
        {"tenant_id", "tenant_id"},
        {"sandbox_hours", "sandbox_hours"},
        {"cpu_hours", "cpu_hours"},
        {"memory_gib_hours", "memory_gib_hours"},
        {"disk_gib_hours", "disk_gib_hours"},
        {"bytes_sent", "bytes_sent"},
        {"bytes_received", "bytes_received"},
        {"brokered_requests", "brokered_requests"},
        {"brokered_bytes", "brokered_bytes"},
        {"money", "money"},
        {"money_estimated", "money_estimated"},
        {0},
    };

    JSON_FOREACH(row, json_at(reply, "usage")) {
        json_object_set(row, "from", json_at(reply, "from"));
        json_object_set(row, "to", json_at(reply, "to"));
    }
    print_csv(json_at(reply, "usage"), columns);
}

static void print_usage(const json_t *reply) {
    static const Column columns[] = {
        {"PERIOD", "period"},
        {"TENANT", "tenant"},
        {"SANDBOX-H", "sandbox_hours"},
        {"CPU-H", "cpu_hours"},
        {"MEMORY GIB-H", "memory_gib_hours"},
        {"DISK GIB-H", "disk_gib_hours"},
        {"SENT", "bytes_sent", SHOW_BYTES},
        {"RECEIVED", "bytes_received", SHOW_BYTES},
        {"REQUESTS", "brokered_requests"},
        {"MONEY", "money"},
        {"ESTIMATED", "money_estimated"},
        {0},
    };

    if (json_array_size(json_at(reply, "usage")) > 0)
        print_table(json_at(reply, "usage"), columns);
    else
        puts("No usage is on record.");
    print_line("From %s to %s, in UTC.", json_text_at(reply, "from"), json_text_at(reply, "to"));
}

static int run_usage(Invocation *invocation) {
    static const char *const passed[] = {"from", "to", "by"};
    _cleanup_free_ char *path = xstrdup("/v1/usage");
    _cleanup_json_ json_t *reply = NULL;
    int r;

    if (flag(invocation, "csv") && invocation->json)
        return error_set(invocation->error, -EINVAL, "give either --csv or --json");

    route_add_query(&path, "tenant", operand(invocation, 0));
    ARRAY_FOREACH(name, passed, ELEMENTSOF(passed))
        route_add_query(&path, *name, option(invocation, *name));

    r = remote_call(invocation, "GET", path, NULL, &reply);
    if (r < 0)
        return r;

    print_result(invocation->json, reply, flag(invocation, "csv") ? export_usage : print_usage);
    return 0;
}

static const Option set_options[] = {
    {"policy", "NAME", "Give it a policy (a new tenant has the one named default)", .repeats = true},
    {"remove-policy", "NAME", "Take a policy away; its sandboxes that have it lose their network", .repeats = true},
    {"secret", "NAME", "Give it a secret", .repeats = true},
    {"remove-secret", "NAME", "Take a secret away, from its sandboxes too", .repeats = true},
    {"image", "NAME", "Give it a shared image (a new tenant has the one named default)", .repeats = true},
    {"remove-image", "NAME", "Take a shared image away, for new sandboxes", .repeats = true},
    {"budget", "LIMITS", "Over all its sandboxes, as in money=500; none lifts a limit"},
    {"sandboxes", "N", "How many sandboxes it may have (default: 100)"},
    {"cpus", "N", "How many CPUs those that run may have (default: 200)"},
    {"memory", "SIZE", "How much memory those that run may have (default: 200G)"},
    {"disk", "SIZE", "How large their disks may be, together (default: 500G)"},
    {"image-space", "SIZE", "How large its own images may be, together (default: 20G)"},
    {"commands", "N", "How many commands and copies it may have at once (default: 128)"},
    {"connections", "N", "How many forwarded connections it may have at once (default: 128)"},
    {"requests", "N", "How many requests it may make of the API in a second (default: 200)"},
    {0},
};

static const Option usage_options[] = {
    {"from", "DATE", "The first day (default: the first of this month)"},
    {"to", "DATE", "The last day (default: today)"},
    {"by", "PERIOD", "A row for each day or month, or one total (default: total)"},
    {"csv", NULL, "Print CSV"},
    {0},
};

const Command tenant_commands[] = {
    {
        .name = "tenant set",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Make a tenant, or change what it may have",
        .example = "refit tenant set acme --policy github --secret model --sandboxes 20 --budget money=500",
        .options = set_options,
        .run = run_set,
    },
    {
        .name = "tenant list",
        .summary = "List the tenants",
        .example = "refit tenant list",
        .run = run_list,
    },
    {
        .name = "tenant show",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Show what a tenant was given, and what it has of its quota",
        .example = "refit tenant show acme",
        .run = run_show,
    },
    {
        .name = "tenant usage",
        .operands = "[NAME]",
        .operands_max = 1,
        .summary = "Show what tenants have used in a period",
        .example = "refit tenant usage --from 2026-11-01 --to 2026-11-30 --csv",
        .options = usage_options,
        .run = run_usage,
    },
    {
        .name = "tenant rm",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Remove a tenant that has no sandboxes, with its tokens and images",
        .example = "refit tenant rm acme",
        .run = run_remove,
    },
    {0},
};
