#include "kernel-builds/config/self-protection.h"

#include "kernel-builds/config/kconfig.h"
#include "lib/base/text.h"

typedef struct Setting {
    const char *name;     /* an option that should be on, or "no " and one that should be off */
    const char *since;    /* the first release that has it, if that is after 6.1 */
    const char *newer_as; /* the option that does the same in later releases */
} Setting;

/* Settings of modules, and of hardware that a guest has no bus for, are left out. */
static const Setting settings[] = {
    {"BUG"},
    {"BUG_ON_DATA_CORRUPTION"},
    {"CFI_CLANG", .newer_as = "CFI"},
    {"DEBUG_LIST", .newer_as = "LIST_HARDENED"},
    {"DEBUG_NOTIFIERS"},
    {"DEBUG_SG"},
    {"DEBUG_VIRTUAL"},
    {"DEBUG_WX"},
    {"FORTIFY_SOURCE"},
    {"GCC_PLUGIN_LATENT_ENTROPY"},
    {"GCC_PLUGIN_STACKLEAK", .newer_as = "KSTACK_ERASE"},
    {"HARDENED_USERCOPY"},
    {"INIT_ON_ALLOC_DEFAULT_ON"},
    {"INIT_ON_FREE_DEFAULT_ON"},
    {"INIT_STACK_ALL_ZERO"},
    {"KFENCE"},
    {"LEGACY_VSYSCALL_NONE"},
    {"PAGE_TABLE_CHECK_ENFORCED"},
    {"PAGE_TABLE_ISOLATION", .newer_as = "MITIGATION_PAGE_TABLE_ISOLATION"},
    {"PANIC_ON_OOPS"},
    {"RANDOMIZE_BASE"},
    {"RANDOMIZE_KSTACK_OFFSET_DEFAULT"},
    {"RANDOMIZE_MEMORY"},
    {"RANDOM_KMALLOC_CACHES", .since = "6.6", .newer_as = "KMALLOC_PARTITION_CACHES"},
    {"RANDSTRUCT_FULL"},
    {"SCHED_CORE"},
    {"SCHED_STACK_END_CHECK"},
    {"SECCOMP_FILTER"},
    {"SECURITY_DMESG_RESTRICT"},
    {"SECURITY_LANDLOCK"},
    {"SECURITY_LOCKDOWN_LSM"},
    {"SECURITY_YAMA"},
    {"SHUFFLE_PAGE_ALLOCATOR"},
    {"SLAB_BUCKETS", .since = "6.11"},
    {"SLAB_FREELIST_HARDENED"},
    {"SLAB_FREELIST_RANDOM"},
    {"SLS", .newer_as = "MITIGATION_SLS"},
    {"SLUB_DEBUG"},
    {"STACKPROTECTOR_STRONG"},
    {"STATIC_USERMODEHELPER"},
    {"STRICT_KERNEL_RWX"},
    {"SYN_COOKIES"},
    {"UBSAN_BOUNDS"},
    {"VMAP_STACK"},
    {"X86_KERNEL_IBT"},
    {"X86_USER_SHADOW_STACK", .since = "6.6"},
    {"ZERO_CALL_USED_REGS"},
    {"no BINFMT_MISC"},
    {"no COMPAT_BRK"},
    {"no COMPAT_VDSO"},
    {"no DEVMEM"},
    {"no HIBERNATION"},
    {"no IA32_EMULATION"},
    {"no INET_DIAG"},
    {"no KEXEC"},
    {"no LDISC_AUTOLOAD"},
    {"no LEGACY_PTYS"},
    {"no LEGACY_TIOCSTI", .since = "6.2"},
    {"no MODIFY_LDT_SYSCALL"},
    {"no MODULES"},
    {"no PROC_KCORE"},
    {"no SLAB_MERGE_DEFAULT"},
    {"no X86_MSR"},
    {"no X86_VSYSCALL_EMULATION"},
    {"no X86_X32_ABI"},
};

static bool is_on(const Kconfig *config, const char *name) {
    _cleanup_free_ char *option = kconfig_option_name(name);

    return !streq(kconfig_value(config, option), "n");
}

static const char *judge(const Setting *setting, const Kconfig *config, KernelVersion version) {
    const char *unwanted = startswith(setting->name, "no ");
    KernelVersion since;

    if (setting->since && kernel_version_parse(setting->since, &since) >= 0 &&
        kernel_version_compare(version, since) < 0)
        return "too_new";
    if (unwanted)
        return is_on(config, unwanted) ? "lacks" : "has";
    if (is_on(config, setting->name) || (setting->newer_as && is_on(config, setting->newer_as)))
        return "has";
    return "lacks";
}

json_t *self_protection_describe(const Bundle *bundle) {
    const Fragment built = {.name = BUNDLE_CONFIG, .text = buffer_text(bundle_file(bundle, BUNDLE_CONFIG))};
    _cleanup_(kconfig_done) Kconfig config = {0};
    json_t *description;

    if (kconfig_add(&config, &built, bundle->manifest.version, NULL) < 0)
        return json_null();

    description = JSON_OBJECT({"has", json_array()}, {"lacks", json_array()}, {"too_new", json_array()});
    ARRAY_FOREACH(setting, settings, ELEMENTSOF(settings))
        json_array_append_new(json_at(description, judge(setting, &config, bundle->manifest.version)),
                              json_text(setting->name));
    return description;
}
