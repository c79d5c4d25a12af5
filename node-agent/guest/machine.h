/* The guest's machine as PID 1 finds it. */
#pragma once

#include "lib/base/error.h"
#include "proto/guest.pb-c.h"

/* Mounts /dev, /proc and /sys, and brings the network up. */
int machine_prepare(Error *error);

/* Takes the sandbox's name, the time and some randomness. */
int machine_personalise(const GuestOrder *order, Error *error);

/* Takes the time again if the host's clock has been set, or this VM was paused. Otherwise a time set in the guest
 * stays. */
void machine_follow_clock(const GuestOrder *order);

/* The device of the image or of the disk, once that is no longer a placeholder file. */
int machine_find_drive(bool read_only, const char **ret, Error *error);

/* Checks that this kernel has what a sandbox needs, and says so on the console. */
int machine_boot_test(Error *error);

/* Ends the VMM. */
_Noreturn void machine_halt(void);
