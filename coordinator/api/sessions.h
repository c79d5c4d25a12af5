/* The dashboard's session, as a request's caller. */
#pragma once

#include "coordinator/api/request.h"

/* 1 if the request has a session and that may make it, and 0 if it has none. */
int request_take_session(Request *request);
