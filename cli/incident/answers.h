/* A buyer's seven questions, answered from the fleet's data: a pure function. Where the truth is no, it says no. */
#pragma once

#include "lib/base/json.h"

/* `data` has the API's "posture", "latency" and "incidents", and "audit" as audit_verify() gives it. In place of the
 * latency there may be a "latency_refusal". Each answer is {"id", "question", "claim", "answer", "statements", "gaps"}.
 */
json_t *answer_questions(const json_t *data);
