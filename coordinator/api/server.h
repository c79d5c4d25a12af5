/* Takes each HTTP request as far as its route: who is asking, whether they may, and when it is their turn. */
#pragma once

#include "coordinator/api/api.h"
#include "lib/base/address.h"

/* The caller has filled in the first group of fields. */
void api_start(Api *api, sd_event *event);

/* Serves it at one more address. The caller has given the server its certificate. */
int api_listen(Api *api, HttpServer *server, sd_event *event, const Address *address, Error *error);
