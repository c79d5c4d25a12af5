/* The records that the replies of several files of routes show. */
#pragma once

#include "coordinator/api/request.h"

/* {"digest", "release"}, or null for "". */
json_t *describe_kernel_briefly(const Fleet *fleet, const char *digest);

json_t *describe_rollout_terms(const Fleet *fleet, const Rollout *rollout);
json_t *describe_rollout(const Fleet *fleet, const Rollout *rollout);
json_t *describe_incident(const Request *request, const void *record);
