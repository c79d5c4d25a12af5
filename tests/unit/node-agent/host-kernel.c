#include "node-agent/agent/host-kernel.h"
#include "tests/unit/test.h"

TEST(a_distributions_kernel_is_known_by_the_release_behind_it) {
    assert_string_equal(
        host_kernel_identify("6.1.0-45-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.170-3 (2026-05-08)", "").version,
        "6.1.170");
    assert_string_equal(
        host_kernel_identify("6.8.0-51-generic", "#52-Ubuntu SMP", "Ubuntu 6.8.0-51.52-generic 6.8.12\n").version,
        "6.8.12");
    assert_string_equal(host_kernel_identify("6.12.9-200.fc41.x86_64", "#1 SMP", "").version, "6.12.9");
}
