/* The first label of the host name by which a sandbox's port is reached: PORT-SANDBOX. */
#pragma once

#include "lib/base/base.h"
#include "lib/base/id.h"

/* E2B's SDKs document this name. */
#define PORT_KEY_HEADER "E2b-Traffic-Access-Token"
#define PORT_KEY_LENGTH_MAX 300

typedef struct PortLabel {
    uint16_t port;
    Id sandbox;
    const char *key; /* what follows a "."; in a host name that is the domain */
} PortLabel;

bool port_label_read(const char *text, PortLabel *ret);
