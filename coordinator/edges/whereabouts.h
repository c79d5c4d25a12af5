/* What an edge is told of a sandbox. */
#pragma once

#include "coordinator/model/fleet.h"
#include "proto/edge.pb-c.h"

/* There need be no sandbox with that id. Free it with message_free(). */
Whereabouts *whereabouts_find(const Fleet *fleet, const char *id);
