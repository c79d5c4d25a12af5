#include "kernel-builds/config/kconfig.h"

#include "kernel-builds/config/fragments.h"
#include "tests/unit/test.h"

#define _cleanup_kconfig_ _cleanup_(kconfig_done)

static int add(Kconfig *kconfig, const char *text, uint16_t minor) {
    return kconfig_add(kconfig, &(Fragment){"test.config", text}, (KernelVersion){6, minor}, &failure);
}

TEST(a_fragment_can_depend_on_the_version) {
    const char *text = "#! before 6.9\nCONFIG_OLD=y\n#! since 6.9\nCONFIG_NEW=y\n#! always\nCONFIG_BOTH=y\r\n";
    _cleanup_kconfig_ Kconfig old = {0}, new = {0};

    assert_ok(add(&old, text, 1));
    assert_ok(add(&new, text, 12));

    assert_taken_string(kconfig_format(&old), "CONFIG_BOTH=y\nCONFIG_OLD=y\n");
    assert_taken_string(kconfig_format(&new), "CONFIG_BOTH=y\nCONFIG_NEW=y\n");
}

TEST(an_option_that_kconfig_dropped_or_forced_on_is_named) {
    _cleanup_kconfig_ Kconfig wanted = {0}, actual = {0};

    assert_ok(add(&wanted, "CONFIG_KEPT=y\nCONFIG_DROPPED=y\n# CONFIG_FORCED is not set\nCONFIG_ABSENT=n\n", 1));
    assert_ok(add(&actual, "CONFIG_KEPT=y\nCONFIG_FORCED=y\n", 1));

    assert_refused(kconfig_check(&wanted, &actual, &failure), -EINVAL, "CONFIG_DROPPED");
    assert_contains(failure.message, "CONFIG_FORCED");
    assert_null(strstr(failure.message, "CONFIG_KEPT"));
    assert_null(strstr(failure.message, "CONFIG_ABSENT"));
}

TEST(a_line_that_is_no_setting_is_named) {
    _cleanup_kconfig_ Kconfig kconfig = {0};

    assert_refused(add(&kconfig, "CONFIG_A=y\nEXT4_FS\n", 1), -EINVAL, "test.config:2");
    assert_refused(add(&kconfig, "#! after 6.1\n", 1), -EINVAL, "test.config:1");
}

TEST(the_guest_kernel_is_hardened_and_loads_no_code) {
    static const char *const on[] = {"CONFIG_STACKPROTECTOR_STRONG", "CONFIG_HARDENED_USERCOPY",
                                     "CONFIG_FORTIFY_SOURCE", "CONFIG_SECCOMP", "CONFIG_CPU_MITIGATIONS"};
    _cleanup_kconfig_ Kconfig kconfig = {0};

    for (const Fragment *fragment = builtin_fragments(KERNEL_PROFILE_DEFAULT); fragment->name; fragment++)
        assert_ok(kconfig_add(&kconfig, fragment, (KernelVersion){6, 1, .stable = 170}, &failure));

    ARRAY_FOREACH(option, on, ELEMENTSOF(on))
        assert_string_equal(kconfig_value(&kconfig, *option), "y");

    _cleanup_free_ char *text = kconfig_format(&kconfig);
    assert_contains(text, "# CONFIG_MODULES is not set");
    assert_contains(text, "# CONFIG_KEXEC is not set");
}
