#include "lib/base/seccomp.h"

#include <sched.h>
#include <seccomp.h>

#include "lib/base/base.h"

DEFINE_CLEANUP(scmp_filter_ctx, seccomp_release)

/* clang-format off */
static const char *const harmless[] = {
    "brk", "clock_getres", "clock_gettime", "clock_nanosleep", "close", "exit", "exit_group", "fstat", "futex",
    "getpid", "getrandom", "gettid", "gettimeofday", "lseek", "madvise", "mmap", "mprotect", "mremap", "munmap",
    "nanosleep", "newfstatat", "read", "readv", "restart_syscall", "rseq", "rt_sigaction", "rt_sigprocmask",
    "rt_sigreturn", "sched_yield", "set_robust_list", "sigaltstack", "statx", "tgkill", "time", "uname", "write",
    "writev", NULL,
};
/* clang-format on */

static int add_rules(scmp_filter_ctx filter, uint32_t action, const char *const *names) {
    for (; *names; names++) {
        int r = seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(*names), 0);

        if (r < 0)
            return r;
    }
    return 0;
}

static int load_filter(const char *const *allowed, const char *const *absent) {
    _cleanup_(seccomp_releasep) scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_KILL_PROCESS));
    int r;

    r = seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2);
    if (r < 0)
        return r;

    r = add_rules(filter, SCMP_ACT_ALLOW, harmless);
    if (r < 0)
        return r;

    r = add_rules(filter, SCMP_ACT_ALLOW, allowed);
    if (r < 0)
        return r;

    r = add_rules(filter, SCMP_ACT_ERRNO(ENOSYS), absent);
    if (r < 0)
        return r;

    /* clone3's flags are behind a pointer, where a filter cannot see them. */
    r = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
    if (r < 0)
        return r;

    r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
                         SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD | CLONE_NEWUSER, CLONE_THREAD));
    if (r < 0)
        return r;

    return seccomp_load(filter);
}

int seccomp_allow_only(const char *const *allowed, const char *const *absent, Error *error) {
    int r = load_filter(allowed, absent);

    if (r < 0)
        return error_set(error, r, "cannot set a seccomp filter: %m");
    return 0;
}
