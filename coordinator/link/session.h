/* What the hub keeps for one node's agent. It is private to link/. */
#pragma once

#include "coordinator/link/hub.h"
#include "coordinator/link/throttle.h"

#define ROUTE_SIZE_MAX 255

typedef struct Route {
    int fd;
    uint8_t size;
    uint8_t bytes[ROUTE_SIZE_MAX];
} Route;

typedef struct Drift {
    bool suspected;
    uint64_t digest;
} Drift;

typedef struct Session {
    Node *node;
    uint64_t instance, sequence;
    uint64_t replaced_instance;
    usec_t replaced_usec, refused_usec, complained_usec;
    Drift desired_drift, report_drift;
    uint64_t keys_hash; /* of those that it was last sent */
    Throttle throttle, reading_throttle, traffic_throttle;

    /* The news that it has not been sent. */
    uint64_t generation;
    Vector changed, forgotten; /* sandbox ids */
    bool needs_snapshot, needs_report, needs_node_report, has_news;
    bool has_ended; /* its node is shut out, and has been told so */

    Route route;
} Session;

void hub_send_after_commit(Hub *hub, const Session *session, ToNode *message);

/* These are in news.c. */
void news_start(Hub *hub);
void news_note(Hub *hub, Session *session);
void news_note_keys(Hub *hub, const Node *node);

/* Fills in `clearance`, which then points into `ids`. NULL if no sandbox needs one. */
Clearance *news_clearance(const Node *node, Clearance *clearance, Vector *ids);
