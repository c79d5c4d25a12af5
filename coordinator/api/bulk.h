/* Keeps reading from delaying urgent work, and bounds the memory that it holds.
 *
 * A bulk request is one whose cost grows with the fleet or the advisories: a list, a figure, a triage. It waits here,
 * holding next to nothing, for its turn. One begins in each round of the loop, and callers take turns. So any other
 * request waits behind at most BULK_AT_WORK_MAX of them, however many have been sent. */
#pragma once

#include "lib/base/loop.h"
#include "lib/base/map.h"

#define BULK_AT_WORK_MAX 2
#define BULK_BODY_SIZE_MAX (16 * KIB)

/* At work or with a reply on its way, so that a client that does not read holds up only its own token, or tenant. */
#define BULK_PER_CALLER_MAX 4

/* None begins while the replies on their way come to more than this. */
#define BULK_REPLY_BYTES_MAX (128 * MIB)

typedef struct BulkTurn BulkTurn;

typedef struct BulkQueue {
    void (*begin)(void *request, BulkTurn *turn);

    Map callers;  /* by name: those that have a request waiting or under way */
    Vector order; /* the same, with the one that has waited longest for a turn first */
    size_t at_work;
    uint64_t reply_bytes;
    Watch dispatch;
} BulkQueue;

/* The caller has filled in `begin`. */
void bulk_queue_start(BulkQueue *queue, sd_event *event);
void bulk_queue_add(BulkQueue *queue, const char *name, void *request);

/* The work is done, and a reply of this size is on its way. */
void bulk_turn_reply(BulkTurn *turn, uint64_t size);

/* Frees a BulkTurn. Takes NULL. */
void bulk_turn_end(void *userdata);
