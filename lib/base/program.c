#include "lib/base/program.h"

#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "lib/base/log.h"

void program_start(void) {
    signal(SIGPIPE, SIG_IGN);

    if (sodium_init() < 0) {
        log_error("cannot start libsodium");
        exit(EXIT_FAILURE);
    }
}

void program_hide_memory(void) {
    prctl(PR_SET_DUMPABLE, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){.rlim_cur = 0, .rlim_max = 0});
}

int program_finish(int result, const Error *error) {
    if ((fflush(stdout) != 0 || ferror(stdout)) && result >= 0) {
        if (errno != EPIPE)
            log_error("cannot write the result: %m");
        return EXIT_FAILURE;
    }
    if (result >= 0)
        return result;

    log_error("%s", error->message);
    return result == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}
