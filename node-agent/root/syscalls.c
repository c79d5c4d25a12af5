#include "node-agent/root/syscalls.h"

#include "lib/base/base.h"
#include "lib/base/seccomp.h"

/* clang-format off */
static const char *const allowed[] = {
    /* Loading, and the few files that it can see. */
    "access", "arch_prctl", "execve", "faccessat", "faccessat2", "fstatfs", "getcwd", "getdents64", "lstat", "open",
    "openat", "readlink", "readlinkat", "stat", "statfs",

    /* The descriptors that it was handed. */
    "accept4", "close_range", "dup", "dup2", "dup3", "fadvise64", "fallocate", "fcntl", "fdatasync", "fsync",
    "ftruncate", "getpeername", "getsockname", "getsockopt", "ioctl", "listen", "pread64", "preadv", "preadv2",
    "pwrite64", "pwritev", "pwritev2", "recvfrom", "recvmsg", "sendmsg", "sendto", "setsockopt", "shutdown",

    /* Threads, signals and waiting. It can signal nobody else, having a pid namespace to itself. */
    "epoll_create1", "epoll_ctl", "epoll_pwait", "epoll_wait", "eventfd2", "kill", "membarrier", "memfd_create", "pipe2",
    "poll", "ppoll", "rt_sigpending", "rt_sigsuspend", "rt_sigtimedwait", "sched_getaffinity", "set_tid_address",
    "signalfd4",

    /* Itself. */
    "getegid", "geteuid", "getgid", "getppid", "getresgid", "getresuid", "getrusage", "getuid", "prctl", "prlimit64",
    "seccomp", "sysinfo", "umask", NULL,
};

static const char *const absent[] = {
    "get_mempolicy", "io_uring_setup", "mbind", "sched_getattr", "sched_setattr", "set_mempolicy", "socket",

    /* QEMU tries to remove its sockets when its guest ends, and that must not look like an escape. */
    "unlink", "unlinkat", NULL,
};
/* clang-format on */

int syscalls_restrict(Error *error) {
    return seccomp_allow_only(allowed, absent, error);
}
