#include "node-agent/agent/host-guidance.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

/* A kernel that lacks one of these files lacks the feature too. */
static bool file_starts_with(const char *path, const char *first_characters) {
    _cleanup_free_ char *text = NULL;

    return file_read_text(path, MIB, &text, NULL) >= 0 && strspn(text, first_characters) > 0;
}

static bool has_smt(void) {
    return file_starts_with("/sys/devices/system/cpu/smt/active", "1");
}

static bool has_ksm(void) {
    return file_starts_with("/sys/kernel/mm/ksm/run", "1");
}

/* Each line after the heading starts with a path. */
static bool has_swap(void) {
    _cleanup_free_ char *text = NULL;

    return file_read_text("/proc/swaps", MIB, &text, NULL) >= 0 && strstr(text, "\n/");
}

static bool has_nesting(void) {
    return file_starts_with("/sys/module/kvm_intel/parameters/nested", "Y1") ||
           file_starts_with("/sys/module/kvm_amd/parameters/nested", "Y1");
}

static const struct Advice {
    const char *name;
    bool (*is_on)(void);
    const char *risk, *remedy;
} advice[] = {
    {
        .name = "smt",
        .is_on = has_smt,
        .risk = "two guests can share a core, and spy on each other through it",
        .remedy = "Add nosmt to the kernel's command line, and reboot.",
    },
    {
        .name = "ksm",
        .is_on = has_ksm,
        .risk = "the host merges equal pages, though Refit keeps its guests' out of that",
        .remedy = "Run `echo 2 >/sys/kernel/mm/ksm/run`, and disable ksmtuned.",
    },
    {
        .name = "swap",
        .is_on = has_swap,
        .risk = "requests and keys in memory can be written to a disk, and stay there",
        .remedy = "Run `swapoff --all`, and take swap out of /etc/fstab.",
    },
    {
        .name = "nesting",
        .is_on = has_nesting,
        .risk = "a VMM that was taken over can attack KVM's code for nested guests",
        .remedy =
            "Put \"options kvm_intel nested=0\", or the same for kvm_amd, in /etc/modprobe.d/kvm.conf, and reboot.",
    },
};

void host_guidance_check(Checklist *list) {
    ARRAY_FOREACH(each, advice, ELEMENTSOF(advice))
        if (each->is_on())
            checklist_add(list, each->name, SEVERITY_WARNING, each->remedy, "it is on, so %s", each->risk);
        else
            checklist_add(list, each->name, SEVERITY_OK, NULL, "it is off");
}
