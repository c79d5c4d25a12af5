#include "lib/policy/policy.h"

#include "lib/base/text.h"

const char *const outcome_names[OUTCOME_COUNT + 1] = {
    [OUTCOME_DENIED] = "denied",
    [OUTCOME_ALLOWED] = "allowed",
    [OUTCOME_AUDITED] = "audited",
};

/* With no port, an allow rule is for the web, and a deny rule for everything. */
static bool has_port(const Rule *rule, bool is_denial, uint16_t port) {
    if (port == ANY_PORT)
        return !is_denial || rule->first_port == 0 || (rule->first_port == 1 && rule->last_port == UINT16_MAX);
    if (rule->first_port == 0)
        return is_denial || port == 80 || port == 443;
    return port >= rule->first_port && port <= rule->last_port;
}

/* A deny rule for "*" covers addresses too, but an allow rule for "*" covers only names. */
static bool has_address(const Rule *rule, bool is_denial, const Ip *ip) {
    return rule->name ? is_denial && isempty(rule->name) : ip_range_contains(&rule->range, ip);
}

static const Rule *find_rule(const Policy *policy, bool is_denial, const char *name, const Ip *ip, uint16_t port) {
    const Rules *rules = is_denial ? &policy->deny : &policy->allow;

    ARRAY_FOREACH(rule, rules->items, rules->count)
        if (has_port(rule, is_denial, port) && (name ? rule_has_name(rule, name) : has_address(rule, is_denial, ip)))
            return rule;
    return NULL;
}

Ruling policy_refuse(const Policy *policy, const char *reason) {
    return (Ruling){.outcome = policy->audits ? OUTCOME_AUDITED : OUTCOME_DENIED, .rule = reason};
}

bool policy_names_port(const Policy *policy, const char *name, uint16_t port) {
    ARRAY_FOREACH(rule, policy->allow.items, policy->allow.count)
        if (rule->first_port != 0 && has_port(rule, false, port) && rule_has_name(rule, name))
            return true;
    return false;
}

Ruling policy_judge_name(const Policy *policy, const char *name, uint16_t port) {
    const Rule *denial = find_rule(policy, true, name, NULL, port);
    const Rule *allowance = denial ? NULL : find_rule(policy, false, name, NULL, port);

    return allowance ? (Ruling){.outcome = OUTCOME_ALLOWED, .rule = allowance->label}
                     : policy_refuse(policy, denial ? denial->label : RULING_NO_RULE);
}

/* The host's own addresses and private ones need an address rule, even under a policy that only audits. */
Ruling policy_judge_address(const Policy *policy, const Ruling *by_name, const Ip *ip, bool is_own, uint16_t port) {
    const Rule *denial = find_rule(policy, true, NULL, ip, port), *allowance = find_rule(policy, false, NULL, ip, port);

    if ((is_own || !ip_is_public(ip)) && (denial || !allowance))
        return (Ruling){.outcome = OUTCOME_DENIED, .rule = denial ? denial->label : RULING_NOT_PUBLIC};
    if (denial)
        return policy_refuse(policy, denial->label);
    if (by_name)
        return *by_name;
    return allowance ? (Ruling){.outcome = OUTCOME_ALLOWED, .rule = allowance->label}
                     : policy_refuse(policy, RULING_NO_RULE);
}

static void rules_done(Rules *rules) {
    ARRAY_FOREACH(rule, rules->items, rules->count)
        rule_done(rule);
    free(rules->items);
}

void policy_done(Policy *policy) {
    rules_done(&policy->allow);
    rules_done(&policy->deny);
    *policy = (Policy){0};
}
