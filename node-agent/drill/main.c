/* refit-drill: plays the intruder in a drill. It is static, so that it runs in any guest and in a VMM's jail. */
#include <signal.h>
#include <stdio.h>

#include "lib/base/text.h"
#include "lib/link/drill.h"
#include "node-agent/drill/attempts.h"
#include "node-agent/protocol/jail.h"

static uint64_t number(const char *text) {
    uint64_t value = 0;

    parse_uint(text, &value);
    return value;
}

int main(int argc, char **argv) {
    _cleanup_json_ json_t *seen = NULL;
    const char *jail = argc >= 4 ? argv[argc - 3] : "";
    DecoyPorts ports = {0};

    signal(SIGPIPE, SIG_IGN);

    /* Firecracker's jailer puts arguments of its own first. */
    if (streq(jail, PROBE_IN_OWN_JAIL) || streq(jail, PROBE_IN_JAILERS_JAIL)) {
        attempt_jailbreak(streq(jail, PROBE_IN_JAILERS_JAIL), argv[argc - 2], (pid_t)number(argv[argc - 1]));
        return 0;
    }

    if (argc == 5) {
        ports = (DecoyPorts){.web = (uint16_t)number(argv[2]),
                             .closed = (uint16_t)number(argv[3]),
                             .provider = (uint16_t)number(argv[4])};
        if (streq(argv[1], "escape"))
            seen = attempt_escape(&ports);
        else if (streq(argv[1], "call"))
            seen = attempt_one_call(&ports);
        else if (streq(argv[1], "decoy"))
            seen = attempt_decoy_credential();
    }
    if (!seen) {
        fputs(DRILL_PROGRAM " " REFIT_VERSION " plays the intruder in a drill; `refit drill` runs it.\n", stderr);
        return 2;
    }
    return json_dumpf(seen, stdout, 0) < 0;
}
