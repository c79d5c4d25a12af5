/* What the HTTP API serves. A route parses its request, calls one function of the domain, and renders the result.
 * proto/openapi.yaml describes the routes. */
#pragma once

#include "coordinator/access/keys.h"
#include "coordinator/advisor/advisor.h"
#include "coordinator/api/bulk.h"
#include "coordinator/api/sign-in.h"
#include "coordinator/coverage/census.h"
#include "coordinator/coverage/deadlines.h"
#include "coordinator/incident/responder.h"
#include "coordinator/jobs/jobs.h"
#include "coordinator/jobs/sync.h"
#include "coordinator/link/node-requests.h"
#include "coordinator/link/own-edge.h"
#include "coordinator/secrets/vault.h"
#include "coordinator/store/store.h"
#include "coordinator/webhooks/webhooks.h"
#include "lib/base/http-server.h"
#include "lib/base/throttle.h"

typedef struct Api {
    Fleet *fleet;
    Store *store;
    Census *census;
    Edges *edges;
    OwnEdge *own_edge;
    NodeRequests *node_requests;
    Jobs *jobs;
    Syncer *syncer;
    Advisor *advisor;
    Deadlines *deadlines;
    const Webhooks *webhooks;

    char *windows; /* for rollouts that name none */
    const AlarmRules *alarm_rules;
    Keys *keys;
    Vault *vault;
    usec_t lease_usec;
    uint64_t kernel_downloads_max;
    uint16_t link_port;
    SignIn sign_in;
    BulkQueue bulk;
    Throttle stranger_requests;

    Vector watched; /* the requests whose work ends if their client goes */
    Watch watching;
    Vector downloads; /* the requests whose files are on their way */
    Vector followers; /* of the events */
    uint64_t noted_event, committed_event;
    usec_t longest_wait_usec; /* of a reply for its commit, since a rollout's pace last took it */
} Api;
