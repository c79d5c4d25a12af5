#include "kernel-builds/builder/boot-test.h"

#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/machine/boot.h"
#include "lib/machine/initramfs.h"

#define KVM_TIMEOUT_USEC (10 * USEC_PER_SEC)
#define EMULATION_TIMEOUT_USEC (60 * USEC_PER_SEC)

typedef struct ConsoleWatch {
    const char *release;
    bool passed;
    char first_error[256];
} ConsoleWatch;

static int on_console_line(const char *line, void *userdata) {
    ConsoleWatch *watch = userdata;
    const char *release = startswith(line, BOOT_TEST_PASSED),
               *rest = release ? startswith(release, watch->release) : NULL;

    if (rest && consists_of(rest, "\r"))
        watch->passed = true;
    else if (isempty(watch->first_error) && (strstr(line, "Kernel panic") || strstr(line, INIT_PROGRAM ": ")))
        STRING_COPY(watch->first_error, line);

    return boot_output_shows_broken_kvm(line) ? -ENODEV : 0;
}

static int boot_once(const Boot *boot, const char *release, Error *error) {
    _cleanup_strings_ Vector argv = {0};
    ConsoleWatch watch = {.release = release};
    int r;

    strings_add(&argv, QEMU_PROGRAM);
    boot_add_qemu_arguments(boot, &argv);

    r = process_run(
        &(Process){
            .argv = (const char *const *)argv.items,
            .timeout_usec = boot->emulated ? EMULATION_TIMEOUT_USEC : KVM_TIMEOUT_USEC,
            .on_line = on_console_line,
            .userdata = &watch,
        },
        error);
    if (r < 0 || watch.passed)
        return r;

    return error_set(error, -ENOEXEC, "%s",
                     isempty(watch.first_error) ? "it never reached init" : text_strip(watch.first_error));
}

int boot_test(const char *kernel, const char *release, Error *error) {
    _cleanup_free_ char *initramfs_path = NULL;
    _cleanup_(scratch_removep) char *scratch = NULL;
    _cleanup_buffer_ Buffer initramfs = {0};
    Boot boot = {.kernel = kernel, .machine = boot_trial_settings(), .boot_test = true, .channel_backend = "null"};
    int r;

    r = initramfs_make(&initramfs, error);
    if (r < 0)
        return r;

    r = scratch_make(NULL, &scratch, error);
    if (r < 0)
        return r;

    boot.initramfs = initramfs_path = path_join(scratch, "initramfs");
    r = file_write(initramfs_path, initramfs.data, initramfs.size, 0600, error);
    if (r < 0)
        return r;

    if (access("/dev/kvm", R_OK | W_OK) == 0 && boot_once(&boot, release, NULL) >= 0)
        return 0;

    boot.emulated = true;
    r = boot_once(&boot, release, error);
    if (r < 0)
        return error_prefix(error, r, "the kernel failed its boot test, and was not signed");

    return 0;
}
