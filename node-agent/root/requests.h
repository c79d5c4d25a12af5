/* The table of requests that the root half serves. */
#pragma once

#include "node-agent/protocol/root.h"

/* Waits for a request and answers it. -EBADMSG for anything else, and -ECONNRESET once the agent has gone. */
int requests_serve_one(const RootConfig *config);
