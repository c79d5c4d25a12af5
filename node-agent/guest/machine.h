/* The guest's machine as PID 1 finds it. */
#pragma once

#include "common/error.h"

/* Mounts /dev, /proc and /sys, and brings loopback up. */
int machine_prepare(Error *error);

/* The port to the agent, non-blocking. Its device appears a moment after init starts. */
int machine_open_channel(Error *error);

/* The device of the virtio drive with this serial number. */
int machine_find_drive(const char *serial, char **ret, Error *error);

/* Checks that this kernel has what a sandbox needs, and says so on the console. */
int machine_boot_test(Error *error);

/* Ends the VMM. */
_Noreturn void machine_halt(void);
