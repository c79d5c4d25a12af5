/* Most of what a sandbox was asked to be, many others were too. They share one profile, which lasts while any has it.
 */
#pragma once

#include "coordinator/fleet/fleet.h"

/* Only the stored fields of `wanted` count, and not its id. The caller then saves the sandbox, or adds it. */
void sandbox_set_profile(Fleet *fleet, Sandbox *sandbox, const Profile *wanted);

/* For a sandbox that has gone. */
void profile_release(Fleet *fleet, const Profile *profile);

/* Fills in what follows from its policy and its secrets. */
void profile_derive(const Fleet *fleet, Profile *profile);

/* After a policy, or what a secret grants, has changed. */
void profiles_refresh(Fleet *fleet);
