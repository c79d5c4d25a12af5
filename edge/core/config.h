/* An edge's configuration file. */
#pragma once

#include "lib/edge/preview-settings.h"

#define EDGE_CONFIG_PATH "/etc/refit/edge.yaml"

typedef struct EdgeConfig {
    char *coordinator, *token_path;
    Address api, link;
    char *url, *endpoint; /* at which clients and nodes reach those */
    PreviewSettings previews;
    Document document;
} EdgeConfig;

int edge_config_read(const char *path, EdgeConfig *config, Error *error);
