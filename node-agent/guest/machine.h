/* The guest's machine as PID 1 finds it. */
#pragma once

#include "lib/base/error.h"
#include "proto/guest.pb-c.h"

/* It is there only on a kernel of the containers profile. */
#define USER_NAMESPACE_PATH "/proc/self/ns/user"

/* Mounts /dev, /proc and /sys, sets the kernel's defences, and brings the network up. */
int machine_prepare(Error *error);

/* Takes the sandbox's name, the time and some randomness. */
int machine_personalise(const GuestOrder *order, Error *error);

/* Takes the time again if the host's clock has been set, or this VM was paused. Otherwise a time set in the guest
 * stays. */
void machine_follow_clock(const GuestOrder *order);

/* For a half of refit-init that takes over a machine whose clock is right. */
void machine_note_clock(const GuestOrder *order);

/* The number that follows `label` at the start of a line of a file in /proc or /sys, or else 0. */
uint64_t machine_read_figure(const char *path, const char *label);

/* How readily the kernel kills the caller, and its later children, when memory runs out. */
typedef enum OomScore {
    OOM_NEVER = -1000,
    OOM_USUAL = 0,
    OOM_FIRST = 1000,
} OomScore;

void machine_set_oom_score(OomScore score);

/* Ends every other process of the caller's namespace, gently at first. */
void machine_end_processes(void);

/* The device of the image or of the disk, once that is no longer a placeholder file. */
int machine_find_drive(bool read_only, const char **ret, Error *error);

/* Checks that this kernel has what a sandbox needs, and says so on the console. */
int machine_boot_test(Error *error);

/* Ends the VMM. */
_Noreturn void machine_halt(void);
