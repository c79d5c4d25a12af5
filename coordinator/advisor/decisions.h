/* People's decisions about a CVE's verdict and priority. */
#pragma once

#include "coordinator/access/call.h"
#include "coordinator/advisor/advisor.h"

#define DECISION_REASON_MAX 1000

typedef struct DecisionRequest {
    const char *cve;
    int verdict, priority; /* -1 to leave it as it is */
    const char *reason;
    const char *author; /* NULL for the caller */
    const char *kernel; /* whose evidence it is made on; NULL for that of the default channel */
} DecisionRequest;

/* It has no outcome. The request's texts must outlast the call, but not the request itself. */
int cve_decide(Fleet *fleet, Advisor *advisor, const DecisionRequest *request, PendingCall *call);

/* Takes a finished one, in place of any on the same evidence. The caller's permission has been checked. */
void decision_enter(Fleet *fleet, const Caller *caller, Decision *decision);

int cve_withdraw_decisions(Fleet *fleet, const Caller *caller, const char *cve, Error *error);
