/* Downloads a feed, unless it has not changed since the last download. */
#pragma once

#include "lib/base/http-client.h"

/* As http_download(), for a call with validators. cgit makes a snapshot afresh for each request, so for a snapshot of
 * a branch it is the branch's commit that tells whether anything has changed. */
int feed_download(const HttpCall *call, const char *path, Error *error);
