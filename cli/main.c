/* refit: the command line. */
#include "cli/command.h"
#include "lib/base/program.h"

int main(int argc, char **argv) {
    static const Command *const tables[] = {
        kernel_commands,    advise_commands,   feed_commands,     triage_commands,  cve_commands,    rollout_commands,
        autopilot_commands, coverage_commands, latency_commands,  sandbox_commands, exec_commands,   transfer_commands,
        file_commands,      move_commands,     edge_commands,     e2b_commands,     policy_commands, secret_commands,
        incident_commands,  drill_commands,    evidence_commands, audit_commands,   node_commands,   event_commands,
        image_commands,     tenant_commands,   fleet_commands,    backup_commands,  manual_commands, NULL,
    };
    Error error = {0};

    program_start();
    setvbuf(stdout, NULL, _IOLBF, 0);
    return program_finish(command_dispatch(tables, argc, argv, &error), &error);
}
