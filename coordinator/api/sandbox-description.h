/* A sandbox, as every reply shows it. */
#pragma once

#include "coordinator/api/request.h"

/* These have the states that lie between an order and its report, which the record's own lack. */
extern const char *const shown_state_names[];
const char *name_sandbox_state(const Sandbox *sandbox);

json_t *describe_sandbox(const Request *request, const void *record);
