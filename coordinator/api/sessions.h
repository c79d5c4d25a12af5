/* Signing in to the dashboard. A session is a cookie that can only read, so no other site can make it do anything.
 * It is a MAC over its token's hash and its end, and so needs no storing and ends with the token. */
#pragma once

#include "coordinator/api/api.h"

/* The token behind the request's cookie, or NULL. */
const Token *session_find_token(const Request *request);
