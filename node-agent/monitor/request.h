/* All that the agent's unprivileged half may ask of its root half, the monitor.
 *
 * Requests are fixed-size and hold no path, so there is nothing to parse. Each gets one reply. */
#pragma once

#include "lib/base/digest.h"
#include "lib/base/fd-passing.h"

typedef enum MonitorVerb {
    MONITOR_START_VM,     /* with the vmlinux and the initramfs; returns the VM's handles */
    MONITOR_OPEN_VM,      /* returns the handles of one that runs, or -ESRCH */
    MONITOR_FIND_CONTROL, /* each returns one of its sockets as O_PATH, for the agent to connect to */
    MONITOR_FIND_CHANNEL,
    MONITOR_GIVE_DRIVES,    /* with the image and the disk, for a VMM that opens files by name */
    MONITOR_LISTEN,         /* returns the sockets at which its guest's traffic arrives */
    MONITOR_REPAIR_NETWORK, /* gives 1 if its rules needed that */
    MONITOR_FREEZE_VM,      /* gives 1 once it is frozen; nothing thaws it */
    MONITOR_KILL_VM,
    MONITOR_EXPLAIN_END,   /* gives 1 if its seccomp filter is known to have killed it */
    MONITOR_START_PROBE,   /* as MONITOR_START_VM, with refit-drill in the VMM's place */
    MONITOR_FORGET_VM,     /* removes what is kept about one that has ended */
    MONITOR_NEXT_VM,       /* names the VM that follows `vm`, or gives -ENOENT */
    MONITOR_START_GATEWAY, /* each returns a socket to it; `vm` is any id */
    MONITOR_START_BROKER,
    MONITOR_VERB_COUNT,
} MonitorVerb;

/* The order of a VM's handles in a reply. */
enum {
    HANDLE_PROCESS,
    HANDLE_CONSOLE,
};

/* Starting or opening a VM gives its kind as the result. */
typedef enum VmmKind {
    VMM_QEMU,
    VMM_FIRECRACKER,
    VMM_KIND_COUNT,
} VmmKind;

/* What a VMM finds in its jail. The drives appear there under their own names. */
#define JAIL_VMLINUX "/vmlinux"
#define JAIL_INITRAMFS "/initramfs"
#define JAIL_PLACEHOLDER "/placeholder"
#define JAIL_CONTROL "/control"
#define JAIL_CHANNEL "/channel"

typedef struct MonitorRequest {
    uint32_t verb;
    uint32_t emulated;
    uint64_t cpus;
    uint64_t memory_mib;
    Id vm;
} MonitorRequest;

typedef struct MonitorReply {
    int32_t result;
    Id vm;
    Error error;
} MonitorReply;

/* Blocks until the monitor answers, which takes it no slow work. The last four may be NULL. */
int monitor_call(int monitor_fd, const MonitorRequest *request, const Fds *fds, Id *ret_vm, Fds *ret_fds, Error *error);
