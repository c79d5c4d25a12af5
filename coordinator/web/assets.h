/* The dashboard's files. They hold no data, and so need no token. */
#pragma once

#include "lib/base/http-server.h"

/* False if the request is not for one of them. */
bool assets_serve(HttpRequest *request);
