#include "kernel-builds/triage/download.h"

#include "kernel-builds/triage/feed.h"
#include "lib/base/text.h"

#define SNAPSHOT_MARK ".git/snapshot/"
#define REFS_TIMEOUT_USEC USEC_PER_MINUTE

/* The parts of REPOSITORY/snapshot/NAME-BRANCH.tar.gz, where the repository is .../NAME.git. */
typedef struct Snapshot {
    char *repository, *name, *branch;
    const char *extension;
} Snapshot;

static void snapshot_done(Snapshot *snapshot) {
    free(snapshot->repository);
    free(snapshot->name);
    free(snapshot->branch);
}

static bool snapshot_parse(const char *url, Snapshot *snapshot) {
    const char *mark = strstr(url, SNAPSHOT_MARK), *name, *branch;

    if (!mark)
        return false;

    name = (const char *)memrchr(url, '/', (size_t)(mark - url)) + 1;
    snapshot->repository = xstrndup(url, (size_t)(mark - url) + strlen(".git"));
    snapshot->name = xstrndup(name, (size_t)(mark - name));

    branch = startswith(mark + strlen(SNAPSHOT_MARK), snapshot->name);
    if (!branch || branch[0] != '-' || !strstr(branch, ".tar"))
        return false;

    snapshot->extension = strstr(branch, ".tar");
    snapshot->branch = xstrndup(branch + 1, (size_t)(snapshot->extension - branch) - 1);
    return true;
}

/* Asks as `git ls-remote` does. NULL if the server does not say. */
static char *find_commit(const HttpCall *call, const Snapshot *snapshot) {
    _cleanup_free_ char *url = xasprintf("%s/info/refs?service=git-upload-pack", snapshot->repository);
    _cleanup_free_ char *reference = xasprintf("refs/heads/%s\n", snapshot->branch), *commit = NULL;
    const HttpCall refs_call = {.url = url, .inner_hosts = call->inner_hosts, .timeout_usec = REFS_TIMEOUT_USEC};
    _cleanup_(http_reply_done) HttpReply reply = {0};
    const char *found;

    if (http_call(&refs_call, &reply, NULL) < 0 || reply.status != 200)
        return NULL;

    /* A line is the commit, a space or a tab, and the name. */
    found = memmem(reply.body.data, reply.body.size, reference, strlen(reference));
    if (!found || found - reply.body.data <= COMMIT_LENGTH)
        return NULL;

    commit = xstrndup(found - COMMIT_LENGTH - 1, COMMIT_LENGTH);
    return starts_with_commit(commit) ? TAKE_PTR(commit) : NULL;
}

int feed_download(const HttpCall *call, const char *path, Error *error) {
    _cleanup_(snapshot_done) Snapshot snapshot = {0};
    _cleanup_free_ char *commit = NULL, *tag = NULL, *url = NULL;
    int r;

    if (snapshot_parse(call->url, &snapshot))
        commit = find_commit(call, &snapshot);
    if (!commit)
        return http_download(call, path, FEED_SIZE_MAX, error);

    tag = xasprintf("\"commit-%s\"", commit);
    if (streq(call->validators->etag, tag))
        return error_set(error, -EALREADY, "%s has not changed", call->url);

    /* Ask for the snapshot by its commit, because a cache may still hold an older one under the name of the branch. */
    url = xasprintf("%s/snapshot/%s-%s%s", snapshot.repository, snapshot.name, commit, snapshot.extension);
    r = http_download(&(HttpCall){.url = url, .inner_hosts = call->inner_hosts}, path, FEED_SIZE_MAX, error);
    if (r < 0)
        return r;

    *call->validators = (HttpValidators){0};
    STRING_COPY(call->validators->etag, tag);
    return 0;
}
