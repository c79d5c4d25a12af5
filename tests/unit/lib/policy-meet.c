#include "lib/policy/policy.h"
#include "tests/unit/test.h"

static const char *const policies[] = {
    "{}",
    "{'allow': ['*'], 'bandwidth': '8Mbit', 'connections': 5}",
    "{'allow': ['*:*'], 'deny': ['b.example.com', '192.0.2.128/25']}",
    ("{'allow': ['*.example.com:400-500', 'example.com:22', '10.0.0.0/8:5432', '[2001:db8::/32]:*'],"
     " 'bandwidth': '1Mbit'}"),
    "{'allow': ['a.example.com', '*.b.example.com:*', '10.1.0.0/16:*', '192.0.2.0/24', '[2001:db8::1]:80']}",
    "{'mode': 'audit', 'allow': ['10.1.2.3:5432'], 'deny': ['a.example.com:80']}",
};
static const char *const names[] = {"example.com", "a.example.com", "b.example.com", "c.b.example.com", "example.org"};
static const char *const addresses[] = {"10.1.2.3",    "10.2.0.1",    "192.0.2.1",
                                        "192.0.2.200", "2001:db8::1", "198.51.100.1"};
static const uint16_t ports[] = {22, 80, 443, 450, 5432};

static Policy given_policy(const char *text) {
    _cleanup_(document_done) Document document = {.name = "the policy", .root = given_json(text)};
    Policy policy = {0};

    assert_ok(policy_read(&document, &policy, &failure));
    return policy;
}

/* `name` may be NULL. */
static bool passes(const Policy *policy, const char *name, const char *address, uint16_t port) {
    Ruling by_name = name ? policy_judge_name(policy, name, port) : (Ruling){.outcome = OUTCOME_ALLOWED};
    Ip ip;

    assert_ok(ip_parse(address, &ip));
    return by_name.outcome != OUTCOME_DENIED &&
           policy_judge_address(policy, name ? &by_name : NULL, &ip, false, port).outcome != OUTCOME_DENIED;
}

static void compare(const Policy *a, const Policy *b, const Policy *both, const char *name) {
    ARRAY_FOREACH(address, addresses, ELEMENTSOF(addresses))
        ARRAY_FOREACH(port, ports, ELEMENTSOF(ports)) {
            bool expected = passes(a, name, *address, *port) && passes(b, name, *address, *port);

            /* An audit's own denials, and the bare addresses that it lets through, are not carried over. */
            if (expected && (a->audits || b->audits))
                continue;
            assert_int_equal(passes(both, name, *address, *port), expected);
        }
}

TEST(a_narrowed_policy_allows_just_what_both_do) {
    ARRAY_FOREACH(first, policies, ELEMENTSOF(policies))
        ARRAY_FOREACH(second, policies, ELEMENTSOF(policies)) {
            _cleanup_(policy_done) Policy a = given_policy(*first), b = given_policy(*second), both = {0};

            assert_ok(policy_meet(&a, &b, &both, &failure));
            compare(&a, &b, &both, NULL);
            ARRAY_FOREACH(name, names, ELEMENTSOF(names))
                compare(&a, &b, &both, *name);
        }
}

TEST(a_narrowed_policy_has_the_lower_of_each_limit) {
    _cleanup_(policy_done) Policy a = given_policy(policies[1]), b = given_policy(policies[3]), both = {0};

    assert_ok(policy_meet(&a, &b, &both, &failure));

    assert_int_equal(both.bits_per_second, 1000000);
    assert_int_equal(both.connections, 5);
}
