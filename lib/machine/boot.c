#include "lib/machine/boot.h"

#include <time.h>
#include <x86intrin.h>

#include "lib/base/clock.h"
#include "lib/machine/guest-network.h"

#define TRIAL_MEMORY_MIB 128

/* microvm has no hotplug, and a read-only drive cannot be resized. So a placeholder is larger than any
 * real drive, and the real one is bounded on the host when it is attached. */
#define PLACEHOLDER_SIZE "2199023255552"

MachineSettings boot_trial_settings(void) {
    MachineSettings settings = machine_defaults;

    settings.memory_mib = TRIAL_MEMORY_MIB;
    return settings;
}

static uint64_t nanoseconds(void) {
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

typedef struct Sample {
    uint64_t ticks, nanoseconds;
} Sample;

/* Both clocks at one instant: the try that was interrupted least. */
static Sample sample_clocks(void) {
    uint64_t narrowest = UINT64_MAX;
    Sample best = {0};

    for (int try = 0; try < 8; try++) {
        uint64_t before = __rdtsc(), time = nanoseconds(), width = __rdtsc() - before;

        if (width < narrowest) {
            narrowest = width;
            best = (Sample){.ticks = before + width / 2, .nanoseconds = time};
        }
    }
    return best;
}

/* An emulated guest reads the host's cycle counter, but cannot calibrate it on a busy host. */
static uint64_t host_tsc_khz(void) {
    static uint64_t khz;

    if (khz == 0) {
        Sample start = sample_clocks(), end;

        sleep_usec(10 * USEC_PER_MSEC);
        end = sample_clocks();
        khz = (end.ticks - start.ticks) * 1000000 / MAX(end.nanoseconds - start.nanoseconds, 1);
    }
    return khz;
}

static char *kernel_command_line(const Boot *boot) {
    _cleanup_strings_ Vector words = {0};

    STRINGS_ADD(&words, BOOT_COMMAND_LINE, "reboot=t");
    if (boot->emulated)
        vector_push(&words, xasprintf("tsc=reliable tsc_early_khz=%" PRIu64, host_tsc_khz()));
    if (boot->boot_test)
        strings_add(&words, BOOT_TEST_ARGUMENT);
    return strings_join(&words, " ");
}

static void add_option(Vector *argv, const char *option, char *value) {
    strings_add(argv, option);
    vector_push(argv, value);
}

/* A write that finds the host's disk full pauses the VM. An error would make the guest's filesystem read-only. */
static void add_placeholder(Vector *argv, const char *drive, const char *read_only) {
    add_option(argv, "-blockdev",
               xasprintf("null-co,node-name=%s-placeholder,read-zeroes=on,read-only=%s,size=" PLACEHOLDER_SIZE, drive,
                         read_only));
    add_option(argv, "-blockdev",
               xasprintf("raw,node-name=%s,file=%s-placeholder,discard=unmap,read-only=%s", drive, drive, read_only));
    add_option(argv, "-device",
               xasprintf("virtio-blk-device,id=%s,drive=%s,serial=%s,werror=enospc", drive, drive, drive));
}

void boot_add_qemu_arguments(const Boot *boot, Vector *argv) {
    STRINGS_ADD(argv, "-M", "microvm,acpi=off,rtc=on,mem-merge=off", "-nodefaults", "-no-user-config", "-display",
                "none", "-no-reboot");
    STRINGS_ADD(argv, "-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
    STRINGS_ADD(argv, "-global", "virtio-mmio.force-legacy=off");

    /* Nested virtualisation (vmx, svm) would open much more of the host's KVM to a guest. */
    if (boot->emulated)
        STRINGS_ADD(argv, "-accel", "tcg,tb-size=128", "-cpu",
                    "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+rdrand,-vmx,-svm");
    else
        STRINGS_ADD(argv, "-accel", "kvm", "-cpu", "host,-vmx,-svm");
    add_option(argv, "-smp", xasprintf("%" PRIu64, boot->machine.cpus));
    add_option(argv, "-m", xasprintf("%" PRIu64 "M", boot->machine.memory_mib));

    STRINGS_ADD(argv, "-kernel", boot->kernel, "-initrd", boot->initramfs);
    add_option(argv, "-append", kernel_command_line(boot));

    STRINGS_ADD(argv, "-chardev", "stdio,id=console,signal=off", "-serial", "chardev:console");
    add_option(argv, "-chardev", xasprintf("%s,id=channel", boot->channel_backend));
    STRINGS_ADD(argv, "-device", "virtio-serial-device,max_ports=2", "-device", "virtserialport,chardev=channel");
    STRINGS_ADD(argv, "-device", "virtio-rng-device", "-device", "virtio-balloon-device,free-page-reporting=on");

    if (boot->network_backend) {
        add_option(argv, "-netdev", xasprintf("%s,id=network", boot->network_backend));
        STRINGS_ADD(argv, "-device", "virtio-net-device,netdev=network,mac=" GUEST_MAC);
    }

    add_placeholder(argv, DRIVE_IMAGE, "on");
    add_placeholder(argv, DRIVE_DISK, "off");
}

bool boot_output_shows_broken_kvm(const char *output) {
    return strstr(output, "KVM internal error") || strstr(output, "KVM: entry failed");
}
