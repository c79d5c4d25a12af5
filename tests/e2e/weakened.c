/* Linked into a gateway, with --wrap, it takes down the wall that the variable WEAKEN names. */
#include "lib/base/text.h"
#include "lib/link/drill.h"
#include "lib/policy/policy.h"
#include "lib/secret/cost.h"
#include "node-agent/gateway/broker/scrub.h"

#define WRAP(type, name, ...)                                  \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name);    \
    type wrapped_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
    type wrapped_##name(__VA_ARGS__)

static bool weakens(const char *wall) {
    return streq(text_or(getenv("WEAKEN"), ""), wall);
}

WRAP(Ruling, policy_judge_name, const Policy *policy, const char *name, uint16_t port) {
    return weakens("network") ? (Ruling){.outcome = OUTCOME_ALLOWED, .rule = "weakened"}
                              : real_policy_judge_name(policy, name, port);
}

WRAP(int, policy_parse, const char *text, Policy *ret, Error *error) {
    int r = real_policy_parse(text, ret, error);

    if (r >= 0 && weakens("bandwidth"))
        ret->bits_per_second = 0;
    return r;
}

WRAP(Cost, cost_from_message, const Spend *message) {
    return weakens("budget") && message && message->requests == DRILL_BUDGET_REQUESTS ? NO_BUDGET
                                                                                      : real_cost_from_message(message);
}

WRAP(size_t, scrub, const Scrubber *scrubber, char *data, size_t size) {
    return weakens("key") ? size : real_scrub(scrubber, data, size);
}
