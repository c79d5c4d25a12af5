/* What the commands of incident response share. */
#pragma once

#include "cli/remote.h"

#define INCIDENT_OPTION \
    { "incident", "ID", "The incident that this belongs to (default: the latest that is open, or a new one)" }

/* Passes each entry of the audit log after `after`, in order, and gives the log's head. `incident` is 0 for all of
 * them. */
typedef int (*AuditVisitor)(json_t *entry, void *userdata);
int audit_walk(Invocation *invocation, uint64_t after, uint64_t incident, AuditVisitor visit, void *userdata,
               json_t **ret_head);

/* A visitor whose `userdata` is a JSON list. */
int audit_collect(json_t *entry, void *userdata);

/* Checks the whole chain, and gives {"entries", "head", "fault"}. `earlier_head` is "ID:HASH", or NULL. */
int audit_verify(Invocation *invocation, const char *earlier_head, json_t **ret);

int incident_add_note(Invocation *invocation, uint64_t incident, const char *text);

int run_collect(Invocation *invocation);
int run_rotate_credentials(Invocation *invocation);
