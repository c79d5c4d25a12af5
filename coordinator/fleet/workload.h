/* What a sandbox runs of its own accord, checked and put in the form that refit-init reads. */
#pragma once

#include "lib/base/json.h"

typedef struct WorkloadRequest {
    Vector command, health, pre_stop; /* argument vectors; empty for none */
    json_t *environment;              /* an object of texts, or NULL */
} WorkloadRequest;

/* `environment` may be NULL. */
int workload_format(const WorkloadRequest *request, char **ret, Error *error);
