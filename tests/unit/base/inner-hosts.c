#include "lib/base/inner-hosts.h"
#include "tests/unit/test.h"

/* These only look at addresses, and send nothing. */
TEST(a_public_address_is_pinned_and_an_inner_one_needs_naming) {
    _cleanup_strings_ Vector allowed = list_split("10.0.0.5:8080,[FD00::5]");
    _cleanup_free_ char *pin = NULL;

    assert_refused(inner_hosts_check(&allowed, "http://10.0.0.5/", &pin, &failure), -EPERM, "10.0.0.5:80");
    assert_refused(inner_hosts_check(&allowed, "http://[fd00::6]/", &pin, &failure), -EPERM, "inner network");
    assert_refused(inner_hosts_check(&allowed, "http://10.0.0.5:8080@10.0.0.6/", &pin, &failure), -EPERM, "10.0.0.6");
    assert_ok(inner_hosts_check(&allowed, "http://10.0.0.5:8080/", &pin, &failure));
    assert_ok(inner_hosts_check(&allowed, "https://[fd00::5]:8443/", &pin, &failure));
    assert_null(pin);

    assert_ok(inner_hosts_check(&allowed, "https://203.0.113.7/feed", &pin, &failure));
    assert_string_equal(pin, "203.0.113.7:443:203.0.113.7");
}
