/* Who may give a sandbox's port an HTTPS address, and for how long it has one. lib/edge/previews.h serves them. */
#pragma once

#include "coordinator/access/caller.h"

#define PREVIEWS_PER_SANDBOX_MAX 8
#define PREVIEW_USEC_DEFAULT USEC_PER_HOUR
#define PREVIEW_USEC_MAX (30 * USEC_PER_DAY)

typedef struct PreviewWish {
    const char *origin;
    uint64_t port;
    usec_t lifetime_usec;
    bool is_public;
} PreviewWish;

/* It replaces the port's earlier preview. The key is NULL for a public one, and cannot be had again. */
int preview_create(Fleet *fleet, const Caller *caller, const Sandbox *sandbox, const PreviewWish *wish, Preview **ret,
                   char **ret_key, Error *error);

int preview_withdraw(Fleet *fleet, const Caller *caller, const Sandbox *sandbox, uint64_t port, Error *error);

/* NULL if it has expired, or its token or its sandbox is gone. */
const Preview *preview_find(const Fleet *fleet, const char *label);

/* A sandbox's, in order of port. */
Vector previews_of(const Fleet *fleet, const Sandbox *sandbox);

/* Deletes those that have ended. */
void previews_prune(Fleet *fleet);
