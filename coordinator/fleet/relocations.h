/* Moves a sandbox to another node. docs/architecture.md explains why it is never on two.
 *
 * Until the target has all of it, any trouble calls the relocation off, and the sandbox goes on where it was. */
#pragma once

#include "coordinator/access/caller.h"

/* Of the relocations that a node has a part in, this many are under way at once. */
#define RELOCATIONS_PER_NODE 2

typedef struct RelocationRequest {
    const char *target; /* NULL for any node with room */
    bool may_go_cold;   /* if its processes cannot be saved */
    bool is_for_drain;  /* if it fails, the sandbox is parked */
    usec_t drain_usec;
} RelocationRequest;

int sandbox_relocate(Fleet *fleet, const Caller *caller, Sandbox *sandbox, const RelocationRequest *request,
                     Error *error);

/* Does nothing once the sandbox is the target's. */
void relocation_call_off(Fleet *fleet, Relocation *relocation, const char *reason);

/* Pauses a running sandbox until its node is back in service, or stops it if it cannot pause. Any other stays as
 * it is. */
void sandbox_park(Fleet *fleet, Sandbox *sandbox, usec_t drain);

/* The kernel that it boots on the target, or "" if it has none. */
const char *relocation_kernel(const Fleet *fleet, const Sandbox *sandbox);

/* For a sandbox whose node is being retired. If it was still landing there, it goes back to the copy on its source. */
bool relocation_turn_back(Fleet *fleet, Sandbox *sandbox);

/* After a restore: when a sandbox has been found on another node, and when a node has said what it has. */
void relocation_note_arrival(Fleet *fleet, const Sandbox *sandbox);
void relocations_take_inventory(Fleet *fleet, const Node *node);

void relocations_take_report(Fleet *fleet, const Node *node, const RelocationReport *report);
void relocations_advance(Fleet *fleet, Clock now);
