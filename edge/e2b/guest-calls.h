/* Runs the calls into a sandbox. Each shows a sandbox key, or in a signed URL the proof of one, and the coordinator
 * judges it as it does any other task. */
#pragma once

#include "edge/core/inquirer.h"
#include "edge/e2b/guest-call.h"

/* In the host name at which these are served. */
#define GUEST_CALL_PORT 49983

#define GUEST_BODY_SIZE_MAX MIB

/* NULL if the request is for none. */
const GuestRoute *guest_route_find(const HttpRequest *http);

/* For an upload this is before the body, and for the others after it. It sees to it that the request is answered. */
void guest_call_serve(Inquirer *inquirer, const GuestRoute *route, HttpRequest *http);
