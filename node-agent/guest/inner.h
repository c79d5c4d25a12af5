/* The inner half of refit-init: PID 1 of the sandbox. */
#pragma once

#include "node-agent/guest/port.h"

int inner_main(void);

/* For an outer half that serves the sandbox itself. When it returns, the sandbox has no process left. */
void inner_serve_until_stop(Port *port, const GuestOrder *order);
