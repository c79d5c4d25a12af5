/* What a client may show an edge in the place of its token: a referral, a sandbox key or a port key.
 *
 * Each is signed, names one sandbox and the token that it was made for, and ends with that token. None is stored. */
#pragma once

#include "coordinator/edges/edges.h"
#include "lib/link/ticket.h"

/* A referral is for one task, and for a minute. `task` is NULL for the others. */
int pass_make(const Edges *edges, const Caller *caller, const Sandbox *sandbox, TicketPurpose purpose, const char *task,
              char **ret, Error *error);

/* By a token, a referral, a sandbox key or the proof of one. `ret_sandbox` gets the id of the one sandbox that it is
 * good for, and is left empty for a token. */
int pass_authenticate(Edges *edges, const Application *application, Caller *caller, Id *ret_sandbox, Error *error);

bool pass_is_referral(const char *text);

int pass_authenticate_port_key(const Edges *edges, const char *text, const Sandbox *sandbox, Caller *caller);
