/* The steps of a drill that need its node. incident/drills.h has the rest. */
#pragma once

#include "coordinator/incident/drills.h"
#include "coordinator/link/node-requests.h"

typedef struct DrillSetup {
    const Incident *drill;
    const DecoyReport *decoys;
} DrillSetup;

/* Has a node start its decoys, and then starts the drill there. The outcome is a DrillSetup. */
int drill_set_up(NodeRequests *requests, const DrillRequest *request, PendingCall *call);

/* The outcome of each is a NodeReply. */
int drill_read_decoys(NodeRequests *requests, const Incident *drill, PendingCall *call);
int drill_probe_jail(NodeRequests *requests, const Incident *drill, PendingCall *call);

/* drill_end(), and its node stops the decoys. */
int drill_tear_down(NodeRequests *requests, const Caller *caller, Incident *drill, const char *summary,
                    const json_t *result, Error *error);
