/* A sandbox's order, as the link carries it. */
#pragma once

#include "coordinator/model/sandbox.h"

/* It points into the sandbox. Where its node would not understand the order, it asks that the sandbox stay as it is. */
SandboxSpec sandbox_spec(const Sandbox *sandbox);

/* The name of what its node's agent would not understand, or NULL. */
const char *sandbox_find_unsupported(const Sandbox *sandbox);
