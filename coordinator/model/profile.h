/* The settings that many sandboxes have in common. Those that were asked for alike share one profile, which lasts
 * while any of them does. */
#pragma once

#include "coordinator/model/attribute.h"
#include "lib/base/digest.h"
#include "lib/base/map.h"
#include "lib/machine/settings.h"
#include "lib/secret/cost.h"

/* Its stored fields never change. */
typedef struct Profile {
    const char *id;    /* follows from the rest */
    const char *owner; /* a token's id */
    const char *channel, *image, *image_digest;
    const char *policy;  /* "" for no access */
    const char *secrets; /* their names, in order, with commas between */
    MachineSettings machine;
    Cost budget, task_budget;

    uint64_t sandboxes;
    Digest policy_digest;
    Allowance *allowance; /* NULL if it has no secrets */
    bool has_changed;     /* in those two, when they were last derived */
} Profile;

extern const RecordType profile_record;

/* From its stored fields, but for the id itself. */
Digest profile_make_id(const Profile *profile);

/* Fills in what follows from its policy and its secrets, given all of the fleet's by name. */
void profile_derive(Profile *profile, const Map *policies, const Map *secrets);
