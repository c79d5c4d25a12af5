/* How a guest kernel is booted: shared by the agent, the builder's boot test and refit-init. */
#pragma once

#include "lib/base/vector.h"
#include "lib/machine/settings.h"

#define QEMU_PROGRAM "qemu-system-x86_64"
#define INIT_PROGRAM "refit-init"

/* The guest tells its two drives apart by which is read-only. */
#define DRIVE_IMAGE "image"
#define DRIVE_DISK "disk"

/* Under Firecracker, a drive of this size is still the placeholder, and the channel is on this port. */
#define PLACEHOLDER_FILE_SIZE 4096
#define CHANNEL_VSOCK_PORT 1024

/* With this on the kernel's command line, refit-init checks the machine, says so on the console with the
 * kernel's release, and reboots. */
#define BOOT_TEST_ARGUMENT "refit_boot_test"
#define BOOT_TEST_PASSED "refit-init: boot test passed on "

typedef struct Boot {
    const char *kernel;
    const char *initramfs;
    MachineSettings machine;
    bool emulated;
    bool boot_test;

    /* The start of the -chardev option for the guest channel, such as "socket,fd=4". */
    const char *channel_backend;
    const char *network_backend; /* of -netdev; NULL for no network card */
} Boot;

/* A panic or a reboot ends the VMM at once, which is how the host learns of it. The last two spare the boot a
 * test of a timer that is virtual, and the rewriting of every lock instruction for a single CPU. */
#define BOOT_COMMAND_LINE "console=ttyS0 quiet panic=-1 no_timer_check noreplace-smp"

/* For a VM that only shows whether a kernel boots. */
MachineSettings boot_trial_settings(void);

/* QEMU's arguments for a waiting VM, appended to `argv`. The console is standard output, and both drives
 * are placeholders until the agent attaches real ones. */
void boot_add_qemu_arguments(const Boot *boot, Vector *argv);

/* QEMU prints this and then sits paused for ever, on hosts whose /dev/kvm opens but cannot run a guest. */
bool boot_output_shows_broken_kvm(const char *output);
