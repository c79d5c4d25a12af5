/* The coordinator as a whole: all its parts, and how a change passes through them.
 *
 * Each event changes the fleet in memory, and observe() passes every change on. Between events, settle() draws the
 * consequences and hands the whole to the store. Answers and orders leave once that has committed. */
#pragma once

#include "coordinator/api/api.h"
#include "coordinator/config.h"
#include "coordinator/jobs/pruner.h"
#include "coordinator/rollout/pace.h"
#include "coordinator/state.h"

typedef struct Coordinator {
    CoordinatorConfig config;
    sd_event *event; /* NULL unless it is to serve */
    Keys keys;
    Vault vault;
    Fleet fleet;
    Store *store;
    Census census;
    Hub hub;
    int link_result;
    Error link_error;
    Edges edges;
    OwnEdge own_edge;
    NodeRequests node_requests;
    Responder responder;
    Jobs jobs;
    Syncer syncer;
    Deadlines deadlines;
    Webhooks webhooks;
    Pruner pruner;
    Api api;
    HttpServer server, public_server;
    Watch settling, tick, slow_tick, planning;
    Pace pace;
    unsigned uncommitted_rotations;
} Coordinator;

/* Loads the fleet, or with TO_CREATE makes an empty one. The caller has read the configuration. */
int coordinator_open(Coordinator *coordinator, Purpose purpose, Error *error);

/* Loads its keys, and makes those that are missing. The second is the key to the secrets. */
int coordinator_load_keys(Coordinator *coordinator, Error *error);
int coordinator_open_vault(Coordinator *coordinator, Error *error);

/* Opens it too. Returns only if it cannot start. */
int coordinator_serve(Coordinator *coordinator, Error *error);
