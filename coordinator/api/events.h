/* Events: a page of them, or a stream that can be resumed from any id. A runner gets those of its own sandboxes. */
#pragma once

#include "coordinator/api/api.h"

/* Passes new events on to those who follow them, once they are stored. */
void api_pass_on_events(Api *api);
