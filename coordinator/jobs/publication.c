#include "coordinator/jobs/publication.h"

#include "coordinator/kernels/channels.h"
#include "coordinator/kernels/publishing.h"
#include "coordinator/model/paths.h"
#include "lib/base/file.h"

typedef struct Publication {
    Jobs *jobs;
    PendingCall *call;
    const char *upload, *channel;

    Bundle *bundle;
    SharedFile file;
    int result;
} Publication;

static int check_and_share(Publication *publication, Error *error) {
    const Jobs *jobs = publication->jobs;
    int r;

    if (bundle_open(publication->upload, jobs->trusted, &publication->bundle, error) < 0 ||
        bundle_check_architecture(publication->bundle, error) < 0)
        return error_prefix(error, -EINVAL, "the bundle is refused");

    r = file_sync(publication->upload, error);
    if (r < 0)
        return r;

    return shared_file_put(store_location(jobs->store), publication->upload, &publication->file, error);
}

static void run_publication(void *userdata) {
    Publication *publication = userdata;

    publication->result = check_and_share(publication, publication->call->error);
}

static int publish(const Publication *publication, Kernel **ret, Error *error) {
    _cleanup_free_ char *path = path_join(KERNELS_FOLDER, publication->bundle->digest.hex);
    const Jobs *jobs = publication->jobs;
    int r;

    r = file_commit(publication->upload, path, error);
    if (r < 0)
        return r;

    store_note_file(jobs->store, path, &publication->file);
    return kernel_publish(jobs->fleet, publication->call->caller, publication->bundle, publication->channel, ret,
                          error);
}

static void finish_publication(void *userdata) {
    _cleanup_free_ Publication *publication = userdata;
    _cleanup_(bundle_freep) Bundle *bundle = publication->bundle;
    Kernel *kernel = NULL;

    if (publication->result >= 0)
        publication->result = publish(publication, &kernel, publication->call->error);
    call_finish(publication->call, publication->result, kernel);
}

int publication_start(Jobs *jobs, const char *upload, const char *channel, PendingCall *call) {
    const Publication publication = {.jobs = jobs, .call = call, .upload = upload, .channel = channel};
    Channel *found;
    int r;

    r = caller_check(call->caller, MAY_OPERATE, call->error);
    if (r < 0)
        return r;

    r = channel_find(jobs->fleet, channel, &found, call->error);
    if (r < 0)
        return r;

    worker_submit(jobs->kernel_worker, run_publication, finish_publication, xmemdup(&publication, sizeof(publication)));
    return 0;
}
