/* refit-coordinator: holds the desired state, plans rollouts, computes coverage and serves the API. */
#include "coordinator/check.h"
#include "coordinator/config.h"
#include "coordinator/console.h"
#include "coordinator/coordinator.h"
#include "coordinator/images/converter.h"
#include "coordinator/relocation.h"
#include "lib/base/log.h"
#include "lib/base/options.h"
#include "lib/base/program.h"
#include "lib/base/text.h"

static const Option options[] = {
    {"config", "FILE", "The configuration (default: " COORDINATOR_CONFIG_PATH ", if it exists)"},
    {"init", NULL, "Make the keys, the database and a first admin token, and exit"},
    {"recover-admin", NULL, "Replace that token, and exit; the coordinator must be stopped"},
    {"recover-key", NULL, "Let the next leader's key to the secrets replace a lost one, and exit"},
    {"check", NULL, "Check the configuration and this host, say how to mend each finding, and exit"},
    {"restore", "FILE", "Make a fleet of a file from `refit backup`, and exit"},
    {"move-database", NULL, "Move the fleet from SQLite to the configuration's PostgreSQL, and exit"},
    {"version", NULL, "Print the version"},
    {0},
};

static int check(const CoordinatorConfig *config, bool json) {
    Checklist list = coordinator_check(config);

    return checklist_finish(&list, json);
}

static int run(int argc, char **argv, Error *error) {
    static Coordinator coordinator;
    _cleanup_(arguments_done) Arguments arguments = {0};
    bool json;
    int r;

    r = daemon_arguments_parse(argc, argv, options, "Coordinates a fleet of sandboxes and their kernels.",
                               "refit-coordinator --config coordinator.yaml --init", &arguments, error);
    if (r <= 0)
        return r;

    json = arguments_flag(&arguments, "json");
    if (json_object_size(arguments.options) > 1U + json + arguments_flag(&arguments, "config"))
        return error_set(error, -EINVAL, "give only one of the options that exit");

    r = coordinator_config_read(arguments_value(&arguments, "config"), &coordinator.config, error);
    if (r < 0)
        return r;

    if (arguments_flag(&arguments, "check"))
        return check(&coordinator.config, json);
    if (arguments_flag(&arguments, "restore"))
        return relocate_from_backup(&coordinator.config, arguments_value(&arguments, "restore"), json, error);
    if (arguments_flag(&arguments, "move-database"))
        return relocate_to_postgresql(&coordinator.config, json, error);
    if (arguments_flag(&arguments, "recover-key"))
        return console_recover_key(&coordinator, json, error);
    if (arguments_flag(&arguments, "init"))
        return console_create_fleet(&coordinator, json, error);
    if (arguments_flag(&arguments, "recover-admin"))
        return console_recover_admin(&coordinator, json, error);

    log_as_daemon();
    program_hide_memory();
    return coordinator_serve(&coordinator, error);
}

int main(int argc, char **argv) {
    Error error = {0};

    program_start();
    if (argc > 1 && streq(argv[1], CONVERTER_ARGUMENT))
        converter_main(argc, argv);

    return program_finish(run(argc, argv, &error), &error);
}
