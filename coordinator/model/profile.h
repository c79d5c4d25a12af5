/* The settings that many sandboxes have in common. Those that were asked for alike share one profile, which lasts
 * while any of them does. */
#pragma once

#include "coordinator/model/attribute.h"
#include "coordinator/model/policy.h"
#include "coordinator/model/tenant.h"
#include "lib/base/digest.h"
#include "lib/base/map.h"
#include "lib/machine/settings.h"
#include "lib/secret/cost.h"

typedef enum Expiry {
    EXPIRY_REMOVES,
    EXPIRY_PAUSES,
    EXPIRY_STOPS,
    EXPIRY_REMOVES_RUNNING, /* one that is at rest stays */
} Expiry;

/* Who may reach any of its ports by host name. */
typedef enum PortAccess {
    PORTS_CLOSED,
    PORTS_PRIVATE, /* whoever has its port key */
    PORTS_PUBLIC,
} PortAccess;

/* As the API and the store name them. Each list ends with NULL. */
extern const char *const expiry_names[], *const port_access_names[];

/* Its stored fields never change. */
typedef struct Profile {
    const char *id;    /* follows from the rest */
    const char *owner; /* a tenant's id, or an operator's token's */
    const char *channel, *image, *image_digest;
    uint64_t image_mib;
    const char *policy;  /* "" for no access */
    const char *secrets; /* their names, in order, with commas between */
    MachineSettings machine;
    Cost budget, task_budget;
    usec_t idle_usec;    /* after which it is paused; 0 for never */
    bool is_cold;        /* no swap carries its processes */
    Expiry expiry;       /* what the end of its time to live does */
    usec_t wake_usec;    /* if not 0, use wakes it from a pause, with this time to live */
    const char *network; /* what narrows its policy, as lib/policy/narrowing.h has it; "" for nothing */
    PortAccess ports;
    const char *port_host; /* the Host that its servers see, with "${PORT}" for their port; "" for the real one */

    uint64_t sandboxes;
    Tenant *tenant;                /* NULL for an operator's */
    StoredPolicy *narrowed_policy; /* NULL unless it has a `network` */
    Digest policy_digest;
    Allowance *allowance; /* NULL if it has no secrets */
    bool has_changed;     /* in the last two, when they were last derived */
} Profile;

extern const RecordType profile_record;

/* From its stored fields, but for the id itself. */
Digest profile_make_id(const Profile *profile);

/* Fills in what follows from its policy and its secrets, given all of the fleet's by name. */
void profile_derive(Profile *profile, const Map *policies, const Map *secrets);

/* Whether a command or a visitor wakes it from a pause. */
static inline bool profile_wakes(const Profile *profile) {
    return profile->idle_usec > 0 || profile->wake_usec > 0;
}
