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
    int r = 0;

    for (; r >= 0 && *names; names++)
        r = seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(*names), 0);
    return r;
}

int seccomp_allow_only(const char *const *allowed, const char *const *absent, Error *error) {
    _cleanup_(seccomp_releasep) scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_KILL_PROCESS));
    int r = seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2);

    if (r >= 0)
        r = add_rules(filter, SCMP_ACT_ALLOW, harmless) ?: add_rules(filter, SCMP_ACT_ALLOW, allowed);
    if (r >= 0)
        r = add_rules(filter, SCMP_ACT_ERRNO(ENOSYS), absent);

    /* clone3's flags are behind a pointer, where a filter cannot see them. */
    if (r >= 0)
        r = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
    if (r >= 0)
        r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
                             SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD | CLONE_NEWUSER, CLONE_THREAD));
    if (r >= 0)
        r = seccomp_load(filter);
    return r < 0 ? error_set(error, r, "cannot set a seccomp filter: %m") : 0;
}
