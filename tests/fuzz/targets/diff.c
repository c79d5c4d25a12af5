/* A patch, a release's log, and a source file. A diff that is read must come back from a coordinator's own form. */
#include "kernel-builds/triage/diff-reader.h"

#include "kernel-builds/evidence/definitions.h"
#include "kernel-builds/evidence/release-log.h"
#include "tests/fuzz/target.h"

static void read_as_patch(char *text) {
    _cleanup_(diffs_done) Map diffs = {0}, loaded = {0};

    diffs_read(&diffs, text, NULL, &(Error){0});
    MAP_FOREACH(const Diff, diff, &diffs) {
        _cleanup_json_ json_t *saved = diff_save(diff);

        diff_load(&loaded, saved);
        promise(map_get(&loaded, diff->commit));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *patch = xstrndup((const char *)data, size), *entries = xstrdup(patch),
                        *source = xstrdup(patch);
    _cleanup_(definitions_done) Definitions definitions = definitions_find(source);
    _cleanup_(release_log_done) ReleaseLog log = {0};

    read_as_patch(patch);
    release_log_add(&log, (KernelVersion){.major = 6, .minor = 1, .stable = 1}, entries);
    free(release_log_format(&log));
    ARRAY_FOREACH(definition, definitions.items, definitions.count)
        promise(definition->name && definition->first_line <= definition->last_line);
    return 0;
}
