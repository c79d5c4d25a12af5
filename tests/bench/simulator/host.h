#pragma once

#include "common/worker.h"

/* Does its jobs on the loop, at its next turn. */
Worker *instant_worker(sd_event *event);
