/* Who is asking, and what they may do.
 *
 * Every rule that changes the fleet for someone takes a Caller. It checks the permission, makes and saves the change,
 * and writes the audit entry. So a route, a timer and any other front get the same rule. */
#pragma once

#include "coordinator/model/fleet.h"

typedef enum Permission {
    MAY_READ_OWN, /* a runner then sees only what is its tenant's */
    MAY_READ_FLEET,
    MAY_READ_TOKENS,
    MAY_RUN, /* make sandboxes, and work in them */
    MAY_OPERATE,
    MAY_ADMINISTER,
    MAY_JOIN,
    MAY_ACT_AS_NODE,
    MAY_ACT_AS_EDGE,
    MAY_FETCH_KERNELS,
} Permission;

typedef struct Caller {
    Role role;
    char name[NAME_LENGTH_MAX + 1]; /* the token's, or the node's */
    Id id;                          /* the token's */
    Id owner;                       /* of what it makes: a runner's tenant, or else its token */
    Digest token_hash;
    uint64_t round; /* of the last rotation that its token has been through */

    /* Of a dashboard's session, and else 0. Whatever its role, a session may only read. */
    usec_t session_ends_usec;

    /* What it asked for, as the audit log is to say it: a route and its arguments, or a word such as "expire" and a
     * reason. With no action nothing is written, which is for a step of something larger that has its own entry. */
    const char *action, *detail;
} Caller;

/* The coordinator itself, which may do anything. It has no action. */
Caller caller_system(const char *name);

/* By a token's text. A node in quarantine counts only with `admits_quarantined`. Fails with -ENOKEY. */
int caller_authenticate(const Fleet *fleet, const char *text, bool admits_quarantined, Caller *caller, Error *error);

/* The same for whoever is known to hold the token with this hash. */
int caller_authenticate_hash(const Fleet *fleet, const char *hash, Caller *caller, Error *error);

/* Whether the token with this hash exists and has not expired. */
bool token_hash_is_live(const Fleet *fleet, const Digest *hash);

/* Whether its token still works, and its session if it has one. */
bool caller_is_live(const Fleet *fleet, const Caller *caller);

int caller_check(const Caller *caller, Permission permission, Error *error);

/* NULL unless it is a runner. */
Tenant *caller_tenant(const Fleet *fleet, const Caller *caller);

/* Whether it may know of something that belongs to this owner. */
bool caller_sees(const Caller *caller, const char *owner);

/* Enters the caller's action in the audit log. */
void caller_audit(Fleet *fleet, const Caller *caller, const char *subject);

/* Refuses one of the caller's arguments by its name, with -EINVAL. */
#define argument_error(error, key, ...) document_error(&(Document){.name = "the request"}, (key), (error), __VA_ARGS__)
