/* Passes a request about a task on to its guest, or says why it cannot be. */
#pragma once

#include "node-agent/agent/reconciler.h"

void relay_take(Reconciler *reconciler, const Relay *relay);
