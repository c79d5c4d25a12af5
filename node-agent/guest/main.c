/* refit-init, the one program of Refit's in every guest. It has two halves:
 *
 *     outer.c   PID 1 of the machine, in the initramfs. It mounts the drives, and saves and restores the other half.
 *     inner.c   PID 1 of the sandbox, in namespaces of its own. It starts every command and holds its streams.
 *
 * So the sandbox is one tree of processes, with nothing that leads out of it, and CRIU can carry that to another
 * kernel. Under two more names this is also what CRIU runs: its hook, and its tar. */

#include <stdio.h>
#include <unistd.h>

#include "lib/base/program.h"
#include "lib/base/text.h"
#include "lib/machine/boot.h"
#include "node-agent/guest/checkpoint.h"
#include "node-agent/guest/container.h"
#include "node-agent/guest/inner.h"
#include "node-agent/guest/outer.h"
#include "node-agent/guest/whole-tar.h"

int main(int argc, char **argv) {
    const char *name = basename(argv[0]);
    bool is_boot_test = false;

    if (streq(name, CRIU_TAR_NAME))
        return whole_tar_main(argc, argv);
    if (streq(name, CRIU_HOOK_NAME))
        return checkpoint_hook_main();

    if (getpid() != 1) {
        fputs(INIT_PROGRAM " " REFIT_VERSION " is PID 1 in a sandbox; refit-agent puts it there.\n", stderr);
        return 2;
    }
    if (streq(name, INNER_NAME))
        return inner_main();

    /* The kernel passes on every word of its command line that it does not know, and a newer one may know fewer. */
    for (int i = 1; i < argc; i++)
        is_boot_test |= streq(argv[i], BOOT_TEST_ARGUMENT);
    outer_main(is_boot_test);
}
