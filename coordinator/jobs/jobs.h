/* What the jobs that store files share. Each kind has its own threads, so that a fix never waits behind an image or a
 * backup. */
#pragma once

#include "coordinator/secrets/vault.h"
#include "coordinator/store/store.h"
#include "lib/base/worker.h"
#include "lib/bundle/minisign.h"

typedef struct Jobs {
    Fleet *fleet;
    Store *store;
    const Vault *vault;
    const Keyring *trusted; /* NULL to leave signatures to the nodes */

    Worker *kernel_worker, *image_worker, *backup_worker;
    bool is_backing_up;
} Jobs;

/* The caller has filled in the first group of fields. */
void jobs_start(Jobs *jobs, sd_event *event);
