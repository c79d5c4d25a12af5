/* Changes what a sandbox's owner asked for. The caller has checked the change, and saves the sandbox afterwards. */
#pragma once

#include "coordinator/model/fleet.h"

/* Only the stored fields of `wanted` count, and not its id. */
void sandbox_set_profile(Fleet *fleet, Sandbox *sandbox, const Profile *wanted);

void sandbox_set_labels(Sandbox *sandbox, const char *labels);
void sandbox_set_metadata(Sandbox *sandbox, const char *metadata);
void sandbox_set_workload(Sandbox *sandbox, const char *workload);

/* Makes it a fork of `original`. */
void sandbox_set_ancestry(Sandbox *sandbox, const Sandbox *original);

/* Each counts from `now`. A duration of 0 means no end of life, and no hold. */
void sandbox_set_lifetime(Sandbox *sandbox, usec_t duration, usec_t now);
void sandbox_set_hold(Sandbox *sandbox, usec_t duration, usec_t now);
