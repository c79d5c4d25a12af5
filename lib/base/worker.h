/* Threads for slow work, so that it never runs on the event loop. */
#pragma once

#include "lib/base/loop.h"

typedef struct Worker Worker;

/* With one thread, jobs run in the order given. */
Worker *worker_new(sd_event *event, size_t threads);

/* `run` is called on a thread, and then `done` on the loop. `job` belongs to `run` until then. */
void worker_submit(Worker *worker, Callback run, Callback done, void *job);

/* Waits for the jobs that are queued. Their `done` is not called. */
void worker_free(Worker *worker);
