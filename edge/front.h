/* Serves the API's routes for commands, copies and connections. It knows no token: the coordinator judges each new
 * task, and only whoever began one may follow up on it. */
#pragma once

#include "edge/core/inquirer.h"
#include "lib/base/http-server.h"

#define EDGE_CONNECTIONS_MAX 16000
#define EDGE_STRANGERS_MAX 1024

typedef struct Front {
    Inquirer *inquirer;
    HttpServer server;
} Front;

/* The server has its identity. */
int front_listen(Front *front, sd_event *event, const Address *address, Error *error);
