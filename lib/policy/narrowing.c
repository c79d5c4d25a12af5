#include "lib/policy/narrowing.h"

#include "lib/base/text.h"
#include "lib/policy/policy.h"

int narrowing_read(json_t *value, char **ret, Error *error) {
    const Document document = {.name = "the network", .root = value};
    _cleanup_(policy_done) Policy policy = {0};
    _cleanup_json_ json_t *whole = NULL, *normal = json_object();
    bool has_list = json_is_array(json_at(value, "allow"));
    int r;

    if (json_object_size(value) > (size_t) !!json_at(value, "allow") + !!json_at(value, "deny"))
        return error_set(error, -EINVAL, "the network takes only \"allow\" and \"deny\"");

    r = policy_read(&document, &policy, error);
    if (r < 0)
        return r;

    whole = policy_describe(&policy);
    if (has_list || policy.allow.count > 0)
        json_object_set(normal, "allow", json_at(whole, "allow"));
    if (policy.deny.count > 0)
        json_object_set(normal, "deny", json_at(whole, "deny"));
    if (json_dumpb(normal, NULL, 0, JSON_COMPACT) > NARROWING_SIZE_MAX)
        return error_set(error, -EINVAL, "the network comes to more than the limit of %s",
                         FORMAT_SIZE(NARROWING_SIZE_MAX));

    *ret = json_object_size(normal) > 0 ? json_format(normal, false) : xstrdup("");
    return 0;
}

/* It starts as the policy, so that it has the same limits. */
char *narrowing_apply(const char *narrowing, const char *policy) {
    _cleanup_json_ json_t *rules = json_build("{ss s[sss] s[]}", "mode", "enforce", "allow", "*:*", "0.0.0.0/0:*",
                                              "[::/0]:*", "deny"),
                          *other = json_loads(policy, 0, NULL);
    _cleanup_free_ char *text = NULL;

    if (!other || json_object_update_new(rules, json_loads(narrowing, 0, NULL)) < 0)
        return xstrdup("{}");

    json_object_update(other, rules);
    text = json_format(other, false);
    return policy_meet_texts("", policy, text);
}
