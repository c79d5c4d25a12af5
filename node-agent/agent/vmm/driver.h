/* The little that the agent needs of a VMM: to boot a waiting VM, to reach its guest, and to swap its drives.
 * A VMM may have been taken over, so what it says is bounded. */
#pragma once

#include "lib/base/worker.h"
#include "node-agent/protocol/root.h"

/* For a VM's drives, in each second. */
typedef struct DiskLimits {
    uint64_t bytes, operations;
} DiskLimits;

typedef struct Vmm {
    /* Set by the caller. */
    sd_event *event;
    Worker *worker;
    int root_fd;
    Id id;
    DiskLimits disk_limits;
    void (*on_channel)(int fd, void *userdata); /* takes `fd` */
    Callback on_change;                         /* in any of the fields below */
    void *userdata;

    /* Kept by the driver. */
    char version[128];
    bool is_idle;    /* it has done all that it was asked */
    bool lacks_room; /* it has paused its guest, because the host's disk is full */
    bool has_failed;
    Error error;
    void *state;
} Vmm;

/* None of these calls `on_change` before it returns. */
typedef struct VmmDriver {
    /* `machine` is NULL for a VMM that an earlier agent booted. */
    void (*open)(Vmm *vmm, const MachineSettings *machine);

    /* Takes the image and the disk, in that order, and closes each once the VMM has it. */
    void (*attach)(Vmm *vmm, Fds *drives);

    void (*close)(Vmm *vmm);

    /* Lets a guest that was paused for lack of room try again. NULL if it pauses none. */
    void (*tick)(Vmm *vmm);
} VmmDriver;

extern const VmmDriver qemu_driver, firecracker_driver;

/* For the drivers. The first reason is kept. */
void vmm_fail(Vmm *vmm, const char *reason);
int vmm_find_socket(Vmm *vmm, RootVerb verb, Error *error);
char *vmm_socket_path(int socket_file);
int vmm_connect(Vmm *vmm, RootVerb verb, Error *error);
