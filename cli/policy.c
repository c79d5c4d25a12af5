/* refit policy. */
#include "lib/policy/policy.h"

#include "cli/remote.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

static int run_apply(Invocation *invocation) {
    const char *file = operand(invocation, 0), *name = option(invocation, "name");
    _cleanup_json_ json_t *body = NULL, *reply = NULL;
    _cleanup_(policy_done) Policy policy = {0};
    _cleanup_free_ char *path = NULL;
    uint64_t count;
    int r;

    r = policy_read_file(file, &policy, invocation->error);
    if (r < 0)
        return r;

    if (!name && isempty(policy.name))
        return error_set(invocation->error, -EINVAL, "%s has no \"name\"; add one, or give --name", file);

    path = route("/v1/policies/", text_or(name, policy.name), NULL);
    body = policy_describe(&policy);
    json_object_del(body, "name");
    r = remote_call(invocation, "PUT", path, body, &reply);
    if (r < 0)
        return r;

    count = json_count_at(reply, "on_silent_nodes");
    if (count > 0)
        log_warning("%" PRIu64 " %s on a silent node, where the old policy holds until that is back", count,
                    plural(count, "sandbox is", "sandboxes are"));

    count = json_count_at(reply, "sandboxes");
    return print_outcome(invocation->json, reply, "Applied policy %s, which %" PRIu64 " %s.",
                         json_text_at(reply, "name"), count, plural(count, "sandbox uses", "sandboxes use"));
}

static int run_list(Invocation *invocation) {
    static const Column columns[] = {
        {"POLICY", "name"},
        {"MODE", "mode"},
        {"SANDBOXES", "sandboxes"},
        {"BANDWIDTH", "bandwidth"},
        {"APPLIED", "applied", SHOW_TIME},
        {"BY", "author"},
        {0},
    };

    return remote_list(invocation, "/v1/policies", "policies", columns);
}

/* As a file that `apply` takes. JSON's strings are YAML's too. */
static void print_policy(const json_t *policy) {
    static const char *const keys[] = {
        "name", "mode", "allow", "deny", "bandwidth", "connections", "connections_per_second", "queries_per_second"};

    ARRAY_FOREACH(key, keys, ELEMENTSOF(keys)) {
        const json_t *value = json_at(policy, *key);

        if (json_is_string(value))
            print_line("%s: %s", *key, json_string_value(value));
        else if (json_is_integer(value))
            print_line("%s: %" PRIu64, *key, json_count_at(policy, *key));
        else if (json_array_size(value) > 0)
            print_line("%s:", *key);

        JSON_FOREACH(rule, value) {
            _cleanup_free_ char *quoted = json_format(rule, false);

            print_line("  - %s", quoted);
        }
    }
}

static int run_show(Invocation *invocation) {
    _cleanup_free_ char *path = route("/v1/policies/", operand(invocation, 0), NULL);
    _cleanup_json_ json_t *policy = NULL;
    int r;

    r = remote_call(invocation, "GET", path, NULL, &policy);
    if (r < 0)
        return r;

    print_result(invocation->json, policy, print_policy);
    return 0;
}

static int run_remove(Invocation *invocation) {
    return remote_delete(invocation, "/v1/policies/", "Removed policy");
}

static int run_check(Invocation *invocation) {
    const char *text = operand(invocation, 1);
    _cleanup_(policy_done) Policy policy = {0};
    _cleanup_(rule_done) Rule target = {0};
    _cleanup_json_ json_t *result = NULL;
    Error *error = invocation->error, problem;
    const char *host;
    uint16_t port;
    Ruling ruling;

    if (policy_read_file(operand(invocation, 0), &policy, error) < 0)
        return -EINVAL;
    if (rule_parse(text, "", &target, &problem) < 0)
        return error_set(error, -EINVAL, "\"%.200s\" %s", text, problem.message);
    if (target.is_wildcard || target.first_port != target.last_port || (!target.name && target.range.prefix < 128))
        return error_set(error, -EINVAL, "\"%.200s\" is more than one host or port", text);

    port = target.first_port > 0 ? target.first_port : 443;
    host = text_or(target.name, FORMAT_IP(&target.range.base));
    ruling = target.name ? policy_judge_name(&policy, target.name, port)
                         : policy_judge_address(&policy, NULL, &target.range.base, false, port);

    result = JSON_OBJECT({"host", json_text(host)}, {"port", json_count(port)},
                         {"allowed", json_boolean(ruling.outcome != OUTCOME_DENIED)},
                         {"outcome", json_text(outcome_names[ruling.outcome])}, {"rule", json_text(ruling.rule)});
    print_outcome(invocation->json, result, "%s, port %u, is %s: %s", host, port,
                  ruling.outcome == OUTCOME_AUDITED ? "let through by the audit" : outcome_names[ruling.outcome],
                  ruling.rule);
    return ruling.outcome == OUTCOME_DENIED;
}

/* Suggests a rule for a connection that was allowed, or denied only for lack of a rule. A guest chose the name, so it
 * is taken only if it is one plain host. */
static void add_suggestion(Vector *rules, const json_t *decision) {
    bool got_through = streq(json_text_at(decision, "outcome"), outcome_names[OUTCOME_ALLOWED]);
    uint64_t port = json_count_at(decision, "port");
    _cleanup_free_ char *text = port == 80 || port == 443
                                    ? xstrdup(json_text_at(decision, "host"))
                                    : xasprintf("%s:%" PRIu64, json_text_at(decision, "host"), port);
    _cleanup_(rule_done) Rule rule = {0};

    if ((got_through || streq(json_text_at(decision, "rule"), RULING_NO_RULE)) &&
        rule_parse(text, "", &rule, NULL) >= 0 && !rule.is_wildcard && (rule.name || rule.range.prefix == 128) &&
        !strings_contain(rules, rule.text))
        strings_add(rules, rule.text);
}

static void print_suggestion(const Invocation *invocation, const json_t *decisions) {
    _cleanup_strings_ Vector rules = {0};
    _cleanup_json_ json_t *policy = NULL;

    JSON_FOREACH(decision, decisions)
        add_suggestion(&rules, decision);
    strings_sort(&rules);

    policy = JSON_OBJECT({"name", json_text("suggested")}, {"allow", json_texts(&rules)});
    if (!invocation->json)
        puts("# What the sandboxes reached or tried to. They chose these hosts, so read the list before you apply it.");
    print_result(invocation->json, policy, print_policy);
}

static int run_log(Invocation *invocation) {
    static const char *const filters[] = {"sandbox", "policy", "outcome", "since"};
    static const Column columns[] = {
        {"LAST", "last", SHOW_TIME},
        {"SANDBOX", "sandbox"},
        {"TENANT", "tenant"},
        {"HOST", "host"},
        {"PORT", "port"},
        {"OUTCOME", "outcome"},
        {"TIMES", "count"},
        {"SENT", "bytes_sent", SHOW_BYTES},
        {"RECEIVED", "bytes_received", SHOW_BYTES},
        {"RULE", "rule"},
        {0},
    };
    _cleanup_free_ char *path = xstrdup("/v1/traffic");
    _cleanup_json_ json_t *reply = NULL;
    const json_t *decisions;
    int r;

    ARRAY_FOREACH(filter, filters, ELEMENTSOF(filters))
        route_add_query(&path, *filter, option(invocation, *filter));
    r = remote_call(invocation, "GET", path, NULL, &reply);
    if (r < 0)
        return r;

    decisions = json_at(reply, "decisions");
    if (flag(invocation, "suggest"))
        print_suggestion(invocation, decisions);
    else if (invocation->json)
        print_json(reply);
    else if (json_array_size(decisions) > 0)
        print_table(decisions, columns);
    else
        puts("No decisions.");
    return 0;
}

static const Option log_options[] = {
    {"sandbox", "NAME", "Only this sandbox's"},
    {"policy", "NAME", "Only those made under this policy"},
    {"outcome", "OUTCOME", "Only allowed, denied or audited"},
    {"since", "TIME", "Only those since this date or time"},
    {"suggest", NULL, "Print a policy that would allow them"},
    {0},
};

const Command policy_commands[] = {
    {
        .name = "policy apply",
        .operands = "FILE",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Store a policy, and change the sandboxes that use it",
        .example = "refit policy apply coding-agent.yaml",
        .options = (const Option[]){{"name", "NAME", "What to call it (default: the name in the file)"}, {0}},
        .run = run_apply,
    },
    {
        .name = "policy list",
        .summary = "List the policies",
        .example = "refit policy list",
        .run = run_list,
    },
    {
        .name = "policy show",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Print a policy as a file",
        .example = "refit policy show coding-agent",
        .run = run_show,
    },
    {
        .name = "policy rm",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Remove a policy that no sandbox uses",
        .example = "refit policy rm coding-agent",
        .run = run_remove,
    },
    {
        .name = "policy check",
        .operands = "FILE HOST[:PORT]",
        .operands_min = 2,
        .operands_max = 2,
        .summary = "Exit with 0 if a policy allows a host, and 1 if not; the port is 443 if none",
        .example = "refit policy check coding-agent.yaml git.example.com:22",
        .run = run_check,
    },
    {
        .name = "policy log",
        .summary = "Show what the sandboxes connected to, and what was denied",
        .example = "refit policy log --outcome denied",
        .options = log_options,
        .run = run_log,
    },
    {0},
};
