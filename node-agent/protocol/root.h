/* All that the agent may ask of its root half, refit-root.
 *
 * Requests have a fixed size and hold no path, so there is nothing to parse. Each gets one reply.
 *
 *     STATE/vms/ID/    the root half's: a VMM's record, console pipe and sockets
 *     STATE/agent/     the agent's: identity, journals, kernels, images and disks */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "lib/base/error.h"
#include "lib/base/fd-passing.h"
#include "lib/base/id.h"
#include "lib/machine/settings.h"

#define ROOT_PROGRAM "refit-root"

/* `refit-root serve` reads a RootConfig from standard input, and works in the state folder. */
#define ROOT_SERVE_ARGUMENT "serve"

/* `refit-root check NAME` tries one thing that it would need of this host, and prints the reason if that fails. */
#define ROOT_CHECK_ARGUMENT "check"
#define ROOT_CHECK_CGROUPS "cgroups"
#define ROOT_CHECK_NAMESPACE "namespace"
#define ROOT_CHECK_TAP "tap"
#define ROOT_CHECK_RULES "rules"

#define VMS_FOLDER "vms"
#define AGENT_FOLDER "agent"

/* Each VMM runs under a uid of its own, from a range of this many. The filter and the broker have the next. */
#define VMM_UIDS 4096
#define GATEWAY_UIDS 2

typedef enum RootVerb {
    ROOT_START_VM,     /* with the kernel and the initramfs; returns the VM's handles */
    ROOT_OPEN_VM,      /* returns the handles of one that runs, or -ESRCH */
    ROOT_FIND_CONTROL, /* each returns one of its sockets as O_PATH, for the agent to connect to */
    ROOT_FIND_CHANNEL,
    ROOT_GIVE_DRIVES,    /* with the image and the disk, for a VMM that opens files by name */
    ROOT_LISTEN,         /* returns the sockets at which its guest's traffic arrives */
    ROOT_REPAIR_NETWORK, /* gives 1 if its rules needed that */
    ROOT_FREEZE_VM,      /* gives 1 once it is frozen; nothing thaws it */
    ROOT_KILL_VM,
    ROOT_EXPLAIN_END,  /* gives 1 if its seccomp filter is known to have killed it */
    ROOT_START_PROBE,  /* as ROOT_START_VM, with refit-drill in the VMM's place */
    ROOT_FORGET_VM,    /* removes what is kept about one that has ended */
    ROOT_NEXT_VM,      /* names the VM that follows `vm`, or gives -ENOENT */
    ROOT_START_FILTER, /* each returns a socket to it; `vm` is any id */
    ROOT_START_BROKER,
    ROOT_VERB_COUNT,
} RootVerb;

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

/* It is written before the agent has read anything from the network or a guest. */
typedef struct RootConfig {
    int agent_fd; /* the socket on which requests arrive */
    pid_t agent_pid;
    uid_t agent_uid;
    uid_t first_vmm_uid;
    bool cgroups;
    VmmKind vmm;
    char vmm_program[PATH_MAX], jailer_program[PATH_MAX];
} RootConfig;

typedef struct RootRequest {
    uint32_t verb;
    uint32_t emulated;
    MachineSettings machine;
    Id vm;
} RootRequest;

typedef struct RootReply {
    int32_t result;
    Id vm;
    Error error;
} RootReply;

/* Blocks until the root half answers, which takes it no slow work. The last four may be NULL. */
int root_call(int root_fd, const RootRequest *request, const Fds *fds, Id *ret_vm, Fds *ret_fds, Error *error);
