#include "kernel-builds/triage/early-cves.h"

#include "lib/base/text.h"

/* The mainline release with each fix, and the stable ones from 6.1 on. On an older stable branch they count as open. */
static const struct {
    const char *id, *fixes, *title;
} early_cves[] = {
    {.id = "CVE-2010-3904", .fixes = "2.6.36", .title = "rds: unchecked user addresses in page copies"},
    {.id = "CVE-2013-2094", .fixes = "3.9", .title = "perf: a signed event id indexes an array"},
    {.id = "CVE-2013-2596", .fixes = "3.9", .title = "fbdev: an integer overflow in mmap"},
    {.id = "CVE-2013-6282", .fixes = "3.6", .title = "ARM: get_user and put_user check no address"},
    {.id = "CVE-2014-0196", .fixes = "3.15", .title = "n_tty: a race between writers"},
    {.id = "CVE-2014-3153", .fixes = "3.15", .title = "futex: a requeue onto the same futex"},
    {.id = "CVE-2016-5195", .fixes = "4.9", .title = "mm: a race in copy-on-write (Dirty COW)"},
    {.id = "CVE-2017-1000253", .fixes = "4.1", .title = "binfmt_elf: a PIE binary is mapped over the stack"},
    {.id = "CVE-2018-14634", .fixes = "4.13", .title = "binfmt_elf: an integer overflow in the arguments"},
    {.id = "CVE-2019-2215", .fixes = "4.16", .title = "binder: a use after free with epoll"},
    {.id = "CVE-2019-13272", .fixes = "5.2", .title = "ptrace: the wrong credentials for PTRACE_TRACEME"},
    {.id = "CVE-2020-0041", .fixes = "5.5", .title = "binder: a wrong bound on a transaction's offsets"},
    {.id = "CVE-2021-0920", .fixes = "5.14", .title = "af_unix: a race between MSG_PEEK and the garbage collector"},
    {.id = "CVE-2021-1048", .fixes = "5.9", .title = "epoll: a use after free in the check for loops"},
    {.id = "CVE-2021-3493", .fixes = "5.11", .title = "overlayfs: file capabilities from a user namespace"},
    {.id = "CVE-2021-22555", .fixes = "5.12", .title = "netfilter: an out-of-bounds write in x_tables"},
    {.id = "CVE-2021-22600", .fixes = "5.16", .title = "packet: a double free of a ring's map"},
    {.id = "CVE-2022-0185", .fixes = "5.17", .title = "vfs: a heap overflow in legacy mount parameters"},
    {.id = "CVE-2022-0492", .fixes = "5.17", .title = "cgroup: release_agent is set with no capability"},
    {.id = "CVE-2022-0847", .fixes = "5.17", .title = "pipe: a buffer's flags are not cleared (Dirty Pipe)"},
    {.id = "CVE-2022-2586", .fixes = "6.0", .title = "nf_tables: a use after free of another table's set"},
    {.id = "CVE-2023-0266", .fixes = "6.1.6,6.2", .title = "ALSA: a use after free in control elements"},
    {.id = "CVE-2023-0386",
     .fixes = "6.1.9,6.2",
     .title = "overlayfs: a setuid file is copied up with an unmapped owner"},
    {.id = "CVE-2024-1086", .fixes = "6.1.76,6.6.15,6.7.3,6.8", .title = "nf_tables: a double free through a verdict"},
};

static void add_fixes(Advisory *advisory, const char *list) {
    _cleanup_strings_ Vector fixes = list_split(list);
    KernelVersion fixed;

    VECTOR_FOREACH(const char, fix, &fixes)
        if (kernel_version_parse(fix, &fixed) == 0)
            advisory_add_range(advisory, (KernelVersion){0}, fixed, "");
}

Advisory *early_cve_advisory(const char *id) {
    ARRAY_FOREACH(early, early_cves, ELEMENTSOF(early_cves))
        if (streq(early->id, id)) {
            Advisory *advisory = advisory_new(id);

            advisory->title = xstrdup(early->title);
            add_fixes(advisory, early->fixes);
            return advisory;
        }
    return NULL;
}
