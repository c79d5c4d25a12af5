#include "kernel-builds/builder/source-fixes.h"

#include <unistd.h>

#include "kernel-builds/evidence/compressed-file.h"
#include "kernel-builds/evidence/release-log.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

static char *find_log(const SourceRequest *request, KernelVersion release) {
    _cleanup_free_ char *name = xasprintf("ChangeLog-%s", FORMAT_VERSION(release));
    char *path = NULL;

    if (request->path)
        path = path_beside(request->path, name);
    else
        source_download(request, release, name, &path, NULL);
    return path;
}

char *list_release_fixes(const SourceRequest *request, KernelVersion version) {
    _cleanup_(release_log_done) ReleaseLog log = {0};
    _cleanup_strings_ Vector paths = {0};
    KernelVersion release = version;

    for (; release.stable > 0 && paths.count < RELEASE_LOGS_MAX; release.stable--) {
        _cleanup_free_ char *path = find_log(request, release);

        if (!path || !path_exists(path))
            break;
        vector_push(&paths, TAKE_PTR(path));
    }
    if (paths.count == 0 && version.stable > 0)
        log_warning("ChangeLog-%s is not to be had, so triage will know only the fixes that its feeds know",
                    FORMAT_VERSION(version));

    for (size_t i = paths.count; i-- > 0;) {
        _cleanup_buffer_ Buffer text = {0};

        release.stable++;
        if (compressed_file_read(paths.items[i], &text, NULL) >= 0 &&
            release_log_add(&log, release, buffer_text(&text)))
            continue;

        /* It may have reverted any fix before it. */
        log_warning("%s is not the log of Linux %s", basename(paths.items[i]), FORMAT_VERSION(release));
        release_log_done(&log);
        if (!request->path)
            unlink(paths.items[i]);
    }
    return release_log_format(&log);
}
