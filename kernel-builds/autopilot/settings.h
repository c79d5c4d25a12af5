/* Autopilot's configuration file. A relative path in it starts at the file's folder. */
#pragma once

#include "kernel-builds/builder/branch.h"
#include "kernel-builds/triage/advisory.h"
#include "lib/base/document.h"

#define AUTOPILOT_CONFIG_PATH "/etc/refit/autopilot.yaml"

/* What to do with a new kernel, from the least urgent to the most. */
typedef enum Response {
    RESPONSE_PUBLISH,
    RESPONSE_NORMAL,
    RESPONSE_EMERGENCY,
} Response;

typedef struct AutopilotSettings {
    Branch branch;              /* its version is that of the round */
    KernelVersion named_branch; /* unset if the file names none */
    bool follows_long_term;
    const char *mirror, *keys_url, *channel;
    const char *state, *key, *keyring, *series, *cache;
    Vector fragments, disabled;
    int profile;
    bool keeps_tree;
    usec_t interval_usec;

    Response responses[PRIORITY_COUNT], response_to_none; /* by the priority of a CVE that a kernel closes */
    json_t *rollout_options;                              /* as the file has them; may be NULL */

    Document document;
    Vector strings; /* what the rest points into */
} AutopilotSettings;

int autopilot_settings_read(const char *path, AutopilotSettings *settings, Error *error);
void autopilot_settings_done(AutopilotSettings *settings);
