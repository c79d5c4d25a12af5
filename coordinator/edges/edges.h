/* The edges that are in touch. Nothing of them is stored: each asks a question every second, and is forgotten soon
 * after its last. */
#pragma once

#include "coordinator/access/keys.h"
#include "coordinator/access/load.h"
#include "lib/base/throttle.h"
#include "proto/edge.pb-c.h"

#define PROOF_THROTTLES 256
#define EDGE_PATIENCE_USEC (4 * USEC_PER_SEC)

typedef struct Edge {
    EdgeCard *card;
    char token_name[NAME_LENGTH_MAX + 1];
    Id token;
    unsigned slot;
    usec_t heard_usec;
    uint64_t commands, forwards;
    Vector slices; /* of what it carries */
} Edge;

typedef struct Edges {
    /* Set by the caller. */
    Fleet *fleet;
    const Keys *keys;
    usec_t started_usec; /* monotonic */

    Edge *slots[EDGES_MAX];
    uint64_t attachments;                                     /* granted in this epoch */
    Throttle wrong_proofs[PROOF_THROTTLES], all_wrong_proofs; /* the first by sandbox; see passes.c */
} Edges;

#define EDGES_FOREACH(edge, edges)                                       \
    for (size_t edge##_slot = 0; edge##_slot < EDGES_MAX; edge##_slot++) \
        for (Edge *edge = (edges)->slots[edge##_slot]; edge; edge = NULL)

/* Notes an edge, and what it carries now. */
int edges_take_question(Edges *edges, const Caller *caller, const EdgeQuestion *question, Edge **ret, Error *error);

/* For a task that it has just been allowed. */
void edge_count(Edges *edges, Edge *edge, const Caller *caller, LoadKind kind, uint64_t amount);

/* True if there was one. */
bool edges_forget_silent(Edges *edges, usec_t now);

/* For nodes. Free it with message_free(). */
EdgeList *edges_list(const Edges *edges);

/* For a node's heartbeat. NULL if it has nothing to hear. */
EdgeList *edges_take_heartbeat(const Edges *edges, Node *node, const Heartbeat *heartbeat);

/* Those that are in touch with both nodes, which may be the same. The least busy comes first. */
Vector edges_reaching(const Edges *edges, const Node *one, const Node *other);
