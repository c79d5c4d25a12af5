/* A policy file, in YAML or JSON and in any encoding. Its normal form, which is what a gateway gets, must mean the
 * same. */
#include "lib/policy/policy.h"

#include "tests/fuzz/target.h"

static const char *const names[] = {"example.com", "api.example.com", "a.b.example.org"};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_(policy_done) Policy policy = {0}, again = {0}, met = {0};
    _cleanup_json_ json_t *normal = NULL, *second = NULL;
    _cleanup_free_ char *text = NULL;
    Error error;

    if (policy_read_file(as_file(data, size), &policy, &error) < 0)
        return 0;

    normal = policy_describe(&policy);
    text = json_format(normal, false);
    promise(policy_parse(text, &again, &error) >= 0);
    second = policy_describe(&again);
    promise(json_equal(normal, second));

    ARRAY_FOREACH(name, names, ELEMENTSOF(names))
        promise(policy_judge_name(&policy, *name, 443).outcome == policy_judge_name(&again, *name, 443).outcome);
    policy_meet(&policy, &again, &met, &error);
    return 0;
}
