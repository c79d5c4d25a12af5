/* The agent's /metrics: plain HTTP, with no token. It shows only counts, and names no sandbox. */
#pragma once

#include "lib/base/http-server.h"
#include "node-agent/agent/uplink.h"

typedef struct Exporter {
    HttpServer server;
    const Uplink *uplink;
} Exporter;

int exporter_start(Exporter *exporter, sd_event *event, const Address *address, const Uplink *uplink, Error *error);
