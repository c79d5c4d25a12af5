/* Every reply with verdicts has "warnings", and the advisor does not know how the feeds are faring. */
#include "coordinator/api/job.h"

#include "coordinator/api/reply.h"
#include "lib/base/text.h"

static json_t *list_feed_warnings(const Fleet *fleet) {
    json_t *warnings = json_array();

    MAP_FOREACH(const FeedSource, source, &fleet->feeds)
        if (!isempty(source->error))
            json_array_append_new(warnings,
                                  json_sprintf("Feed %s may be stale. It has not synced since %.19sZ: %s", source->name,
                                               FORMAT_TIME(source->synced_usec), source->error));
    return warnings;
}

/* A reply can be megabytes, so it is formatted here and not on the loop. */
static void run_job(void *userdata) {
    BackgroundJob *job = userdata;

    job->result = job->run(job);
    if (job->result < 0 || job->finish)
        return;

    json_array_extend(json_at(job->reply, "warnings"), job->feed_warnings);
    job->text = reply_format(TAKE_PTR(job->reply));
}

static int answer(BackgroundJob *job) {
    if (job->result < 0)
        return job->result;
    if (job->finish)
        return job->finish(job);
    return request_reply_text(job->request, "application/json", job->text);
}

static void finish_job(void *userdata) {
    _cleanup_free_ BackgroundJob *job = userdata;
    int r;

    json_decref(job->feed_warnings);
    r = answer(job);
    if (job->release)
        job->release(job);
    if (r < 0)
        request_fail(job->request, r);
}

int job_submit(BackgroundJob *job) {
    job->feed_warnings = list_feed_warnings(job->request->api->fleet);
    advisor_submit(job->request->api->advisor, run_job, finish_job, job);
    return 0;
}
