/* Signing in to the dashboard. A session can only read, so no other site can make a browser do anything with it. It is
 * a MAC over its token's hash and its end, and so needs no storing and ends with the token. */
#pragma once

#include "coordinator/access/caller.h"
#include "coordinator/access/keys.h"

#define SESSION_SEC (7 * 24 * 3600)

/* Gives the text for a cookie. */
int session_open(Fleet *fleet, const Caller *caller, const Keys *keys, char **ret, Error *error);

/* Makes `caller` a viewer, if the cookie is good. */
bool session_authenticate(const Fleet *fleet, const Keys *keys, const char *cookie, Caller *caller);
