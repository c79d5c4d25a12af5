/* What a sandbox runs of its own accord. It is a JSON object that the coordinator checks and refit-init reads, and
 * that the agent only keeps. The first three keys hold argument vectors, and the last an object. */
#pragma once

#include "lib/base/clock.h"

#define WORKLOAD_COMMAND "command"
#define WORKLOAD_HEALTH "health"
#define WORKLOAD_PRE_STOP "pre_stop"
#define WORKLOAD_ENVIRONMENT "environment"

#define WORKLOAD_SIZE_MAX (8 * KIB)

/* A probe that fails is tried again sooner, and must fail several times in a row. */
#define HEALTH_INTERVAL_USEC (10 * USEC_PER_SEC)
#define HEALTH_RETRY_USEC USEC_PER_SEC
#define HEALTH_TIMEOUT_USEC (10 * USEC_PER_SEC)
#define HEALTH_FAILURES 3
#define HEALTH_FAILURES_AT_START 30
