/* Removes, pauses or stops the sandboxes whose time to live is over, and ends the holds that are. */
#pragma once

#include "coordinator/model/fleet.h"

/* Often. It does a bounded share of what is due, and leaves the rest to the next call. */
void sandboxes_expire(Fleet *fleet, usec_t now);
