#include "node-agent/monitor/syscalls.h"

#include <sched.h>
#include <seccomp.h>

#include "common/base.h"

DEFINE_CLEANUP(scmp_filter_ctx, seccomp_release)

/* clang-format off */
static const char *const allowed[] = {
    /* Loading, and the few files that it can see. */
    "access", "arch_prctl", "execve", "faccessat", "faccessat2", "fstat", "fstatfs", "getcwd", "getdents64", "lstat",
    "newfstatat", "open", "openat", "readlink", "readlinkat", "stat", "statfs", "statx",

    /* The descriptors that it was handed. */
    "accept4", "close", "close_range", "dup", "dup2", "dup3", "fadvise64", "fallocate", "fcntl", "fdatasync", "fsync",
    "ftruncate", "getpeername", "getsockname", "getsockopt", "ioctl", "listen", "lseek", "pread64", "preadv",
    "preadv2", "pwrite64", "pwritev", "pwritev2", "read", "readv", "recvfrom", "recvmsg", "sendmsg", "sendto",
    "setsockopt", "shutdown", "write", "writev",

    /* Memory. */
    "brk", "madvise", "membarrier", "memfd_create", "mmap", "mprotect", "mremap", "munmap",

    /* Threads, signals, time and waiting. It can signal nobody else, having a pid namespace to itself. */
    "clock_getres", "clock_gettime", "clock_nanosleep", "epoll_create1", "epoll_ctl", "epoll_pwait", "epoll_wait",
    "eventfd2", "exit", "exit_group", "futex", "gettimeofday", "kill", "nanosleep", "pipe2", "poll", "ppoll",
    "restart_syscall", "rseq", "rt_sigaction", "rt_sigpending", "rt_sigprocmask", "rt_sigreturn", "rt_sigsuspend",
    "rt_sigtimedwait", "sched_getaffinity", "sched_yield", "set_robust_list", "set_tid_address", "sigaltstack",
    "signalfd4", "tgkill", "time",

    /* Itself. */
    "getegid", "geteuid", "getgid", "getpid", "getppid", "getrandom", "getresgid", "getresuid", "getrusage", "gettid",
    "getuid", "prctl", "prlimit64", "seccomp", "sysinfo", "umask", "uname",
};

/* Its libraries try these, and do without. */
static const char *const absent[] = {
    "clone3", "get_mempolicy", "io_uring_setup", "mbind", "sched_getattr", "sched_setattr", "set_mempolicy", "socket",
};
/* clang-format on */

int syscalls_restrict(Error *error) {
    _cleanup_(seccomp_releasep) scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_KILL_PROCESS));
    int r = seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2);

    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(allowed); i++)
        r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(allowed[i]), 0);
    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(absent); i++)
        r = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), seccomp_syscall_resolve_name(absent[i]), 0);

    /* Threads, but no process and no namespace. */
    if (r >= 0)
        r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
                             SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD | CLONE_NEWUSER, CLONE_THREAD));
    if (r >= 0)
        r = seccomp_load(filter);
    return r < 0 ? error_set(error, r, "cannot set the VMM's seccomp filter: %m") : 0;
}
