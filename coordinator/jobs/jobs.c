#include "coordinator/jobs/jobs.h"

#define IMAGE_THREADS 2

void jobs_start(Jobs *jobs, sd_event *event) {
    jobs->kernel_worker = worker_new(event, 1);
    jobs->image_worker = worker_new(event, IMAGE_THREADS);
    jobs->backup_worker = worker_new(event, 1);
}
