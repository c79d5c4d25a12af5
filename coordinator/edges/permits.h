/* Who may run which task, and the answers that say so to an edge. `edge` is NULL for the coordinator's own. */
#pragma once

#include "coordinator/edges/edges.h"

/* Checks the caller's right and the sandbox's state, and writes the audit entry. The coordinator's own edge gets a
 * slice to give back, and no ticket. Free the permit with message_free(). */
int permit_grant(Edges *edges, Edge *edge, const Caller *caller, Sandbox *sandbox, const Application *application,
                 Permit **ret, Slice *ret_slice, Error *error);

/* Free it with message_free(). */
EdgeAnswer *edges_answer(Edges *edges, Edge *edge, const EdgeQuestion *question);
