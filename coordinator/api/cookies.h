/* The dashboard's cookies. */
#pragma once

#include "coordinator/access/sessions.h"
#include "lib/base/http-server.h"

/* It points into the request. A cookie that is absent is NULL. */
Session cookie_read_session(const HttpRequest *http);

/* For the response that is yet to be given. `flags` follows the usual attributes. */
void cookie_set(HttpRequest *http, const char *name, const char *value, usec_t lifetime, const char *flags);
void cookie_set_session(HttpRequest *http, const Session *session);
