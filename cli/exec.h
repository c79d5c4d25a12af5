/* refit sandbox exec. */
#pragma once

#include "cli/command.h"

int exec_run(Invocation *invocation);
