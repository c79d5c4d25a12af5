/* Takes each HTTP request as far as its route: who is asking, whether they may, and when it is their turn. */
#pragma once

#include "coordinator/api/api.h"

/* The caller has filled in the first two groups of fields, and the server's keys. Takes `listen_fd`. */
int api_start(Api *api, sd_event *event, int listen_fd, Error *error);
