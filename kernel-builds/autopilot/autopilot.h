/* Takes each new release of a kernel branch to the fleet: build, sign, publish, roll out.
 *
 * Every step of a round can be repeated, and autopilot asks the coordinator whether a rollout was started. So it may be
 * killed at any moment, or lose its state, and still start no rollout twice. */
#pragma once

#include "kernel-builds/autopilot/settings.h"
#include "kernel-builds/autopilot/state.h"
#include "lib/client/api-client.h"

typedef enum RoundOutcome {
    ROUND_NOTHING_NEW,
    ROUND_PUBLISHED, /* and the rules call for no rollout */
    ROUND_STARTED_ROLLOUT,
} RoundOutcome;

typedef struct Autopilot {
    /* The caller sets these up. */
    const ApiClient *api;
    AutopilotSettings settings;
    AutopilotState state;
    json_t *rollout_terms; /* the body of a request for a rollout, but for its kernel */

    bool is_retrying;

    /* What the last round found and did. */
    BranchHead head;
    RoundOutcome outcome;
    char release[64];
    Digest kernel;
    json_t *rollout; /* the one that it started, or NULL */
} Autopilot;

/* Looks for a new release once, and takes it as far as it can go now. A failure raises one alarm, however many rounds
 * it lasts. */
int autopilot_run_round(Autopilot *autopilot, Error *error);
/* Has the next round try again a release whose build failed, or that was skipped. */
void autopilot_retry(Autopilot *autopilot);
void autopilot_done(Autopilot *autopilot);
