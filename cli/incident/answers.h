/* The seven sections of an evidence report. Each checks one claim against the fleet's data. A pure function. */
#pragma once

#include "lib/base/json.h"

/* `data` has the API's "posture", "latency" and "incidents", and "audit" as audit_verify() gives it. If the coordinator
 * refused to give the latency, "latency_refusal" says why. Each answer in the result has the keys "id", "question",
 * "claim", "answer", "statements" and "gaps". */
json_t *answer_claims(const json_t *data);
