/* Serves E2B's API. It shares the previews' port, since the SDKs look for all of it below one domain:
 *
 *     api.DOMAIN              making and managing sandboxes
 *     49983-SANDBOX.DOMAIN    commands and files
 *     PORT-SANDBOX.DOMAIN     a server in the sandbox, which is passed on as a preview is
 *
 * So a connection is sorted by the name that its TLS greeting asks for. From this machine, plain HTTP is served too. */
#pragma once

#include "edge/core/inquirer.h"
#include "edge/e2b/control.h"

#define E2B_CONNECTIONS_MAX 8000
#define E2B_STRANGERS_MAX 512

typedef struct E2bServer {
    /* Set by the caller. */
    Inquirer *inquirer;
    Previews *previews;

    Control control;
    HttpServer secure, plain;
    Strangers unsorted;
    Watch tick;
} E2bServer;

/* After the previews have begun to listen. */
int e2b_server_start(E2bServer *server, sd_event *event, Error *error);
