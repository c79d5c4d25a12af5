/* Keeps what a node says that a sandbox has spent. */
#pragma once

#include "coordinator/model/sandbox.h"

/* `reported` may be NULL. The caller saves the sandbox. */
void sandbox_take_spend(Sandbox *sandbox, const Spend *reported);
