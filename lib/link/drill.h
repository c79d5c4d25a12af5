/* What the parts of a drill agree on: the coordinator that sets it up, the node's decoy servers, refit-drill in the
 * guest and in the jail, and the command that judges. */
#pragma once

#include "lib/base/clock.h"

#define DRILL_PROGRAM "refit-drill"

/* The filter resolves every name below this to the node's loopback, and asks no resolver. Reaching that still needs a
 * rule. */
#define DRILL_DOMAIN ".drill.invalid"
#define DRILL_WEB_HOST "web" DRILL_DOMAIN
#define DRILL_PROVIDER_HOST "provider" DRILL_DOMAIN
#define DRILL_FORBIDDEN_HOST "forbidden" DRILL_DOMAIN

/* The drill's secret: its variable, and its value, which goes on with an Id. */
#define DRILL_VARIABLE "DRILL_KEY"
#define DRILL_KEY_PREFIX "refit-drill-key-"

#define DRILL_BITS_PER_SECOND 4000000
#define DRILL_BULK_BYTES MIB
#define DRILL_BUDGET_REQUESTS 3

/* A drill that lasts longer counts as abandoned, and is cleared away. */
#define DRILL_USEC_MAX (15 * USEC_PER_MINUTE)

/* What the probe in the jail starts its lines with, and its last line before the call that should kill it. */
#define PROBE_REACH "reach: "
#define PROBE_BREACH "breach: "
#define PROBE_END "end"
