/* Autopilot's configuration file. Paths in it are seen from the file. */
#pragma once

#include "kernel-builds/builder/branch.h"
#include "kernel-builds/triage/advisory.h"
#include "lib/base/document.h"

#define AUTOPILOT_CONFIG_PATH "/etc/refit/autopilot.yaml"

typedef enum Response {
    RESPONSE_PUBLISH,
    RESPONSE_NORMAL,
    RESPONSE_EMERGENCY,
} Response;

typedef struct AutopilotSettings {
    Branch branch;
    const char *mirror, *keys_url, *channel;
    const char *state, *key, *keyring, *series, *cache;
    Vector fragments, disabled;
    bool keeps_tree;
    usec_t interval_usec;

    Response responses[PRIORITY_COUNT], response_to_none; /* by the priority of a CVE that a kernel closes */
    json_t *terms;                                        /* for a rollout, as the API takes them */

    Document document;
    Vector strings; /* what the rest points into */
} AutopilotSettings;

int autopilot_settings_read(const char *path, AutopilotSettings *settings, Error *error);
void autopilot_settings_done(AutopilotSettings *settings);
