/* The calls into a sandbox that answer with a stream. When a client goes, its watch ends, and its command goes on. */
#pragma once

#include "edge/e2b/guest-call.h"

int stream_start(Tasks *tasks, GuestCall *call);

/* A stream's failure comes inside it, even when it is all there is. */
void stream_refuse(HttpRequest *http, int failure, const char *message);
