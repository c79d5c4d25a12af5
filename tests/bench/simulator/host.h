#pragma once

#include "lib/base/worker.h"

/* Does its jobs on the loop, at its next turn. */
Worker *instant_worker(sd_event *event);
