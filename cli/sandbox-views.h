/* refit sandbox list, and refit sandbox show. */
#pragma once

#include "cli/remote.h"

/* The route for the sandboxes that --selector and --tenant pick. */
char *sandbox_list_path(const Invocation *invocation);

int sandbox_run_list(Invocation *invocation);
int sandbox_run_show(Invocation *invocation);
