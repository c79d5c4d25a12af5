/* The coordinator's configuration file. */
#pragma once

#include "coordinator/coverage/deadlines.h"
#include "coordinator/incident/responder.h"
#include "coordinator/oidc/settings.h"
#include "lib/base/tls-identity.h"
#include "lib/edge/preview-settings.h"

#define COORDINATOR_CONFIG_PATH "/etc/refit/coordinator.yaml"

typedef struct CoordinatorConfig {
    char *state, *secrets_key_file;
    const char *database; /* a URL, or the SQLite file in the state folder */
    Address api, link, public;
    TlsFiles public_files; /* its paths are NULL unless there is a public address */
    OidcSettings oidc;
    PreviewSettings previews;
    Vector tls_names;
    Vector reporting_labels;
    Vector feed_hosts;
    Keyring trusted;
    DeadlineRules deadlines;
    AlarmRules alarm_rules;
    uint64_t denial_burst, kernel_downloads_max;
    char *windows;
    Vector webhooks; /* of WebhookSettings */

    Document document;
    usec_t feed_sync_usec, lease_usec, leader_timeout_usec, audit_retention_usec;
} CoordinatorConfig;

/* With no `path`, reads the default file if there is one. */
int coordinator_config_read(const char *path, CoordinatorConfig *config, Error *error);
