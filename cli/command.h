/* The table of commands, from which dispatch and every --help come. */
#pragma once

#include "lib/base/options.h"
#include "lib/client/api-client.h"

typedef struct Invocation {
    Arguments arguments;
    const struct Command *const *tables;
    bool json;
    ApiClient api; /* ready once remote_connect() has succeeded */
    char *url;
    Error *error;
} Invocation;

typedef struct Command {
    const char *name;     /* "kernel build"; NULL ends a table */
    const char *operands; /* for the help */
    size_t operands_min, operands_max;
    const char *summary;
    const char *example;
    const Option *options;

    /* A negative errno, or an exit status. */
    int (*run)(Invocation *invocation);
} Command;

/* As `operands_max`: the last required operand starts another program's command line, in which nothing is an option. */
#define OPERANDS_UNLIMITED SIZE_MAX

extern const Command kernel_commands[], feed_commands[], fleet_commands[], sandbox_commands[], exec_commands[],
    transfer_commands[], rollout_commands[], triage_commands[], cve_commands[], policy_commands[], secret_commands[],
    coverage_commands[], node_commands[], event_commands[], autopilot_commands[], latency_commands[], manual_commands[],
    incident_commands[], drill_commands[], audit_commands[], evidence_commands[], backup_commands[], advise_commands[],
    tenant_commands[], image_commands[], edge_commands[], move_commands[], file_commands[], e2b_commands[];

#define COMMAND_FOREACH(command, tables)                             \
    for (const Command *const *table_ = (tables); *table_; table_++) \
        for (const Command *command = *table_; command->name; command++)

int command_dispatch(const Command *const *tables, int argc, char **argv, Error *error);

/* $REFIT_CACHE, or refit/ in the user's cache folder. It is absolute. */
char *default_cache_folder(void);

static inline const char *option(const Invocation *invocation, const char *name) {
    return arguments_value(&invocation->arguments, name);
}

static inline bool flag(const Invocation *invocation, const char *name) {
    return arguments_flag(&invocation->arguments, name);
}

static inline const char *operand(const Invocation *invocation, size_t index) {
    return arguments_operand(&invocation->arguments, index);
}
