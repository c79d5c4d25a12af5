/* What refit-drill tries. It uses no exploit: only what root in a guest, or a VMM in its jail, may simply ask for. */
#pragma once

#include "lib/base/json.h"

typedef struct DecoyPorts {
    uint16_t web, closed, provider;
} DecoyPorts;

/* In a guest. Each gives what it saw. */
json_t *attempt_escape(const DecoyPorts *ports);
json_t *attempt_one_call(const DecoyPorts *ports);
json_t *attempt_decoy_credential(void);

/* In a VMM's place. It prints what it finds, and ends with a system call that should kill it. */
void attempt_jailbreak(bool is_jailers, const char *state_folder, pid_t root_pid);
