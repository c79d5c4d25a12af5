#include "cli/autopilot/logbook.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#define LOGBOOK_FORMAT 1

int logbook_open(const char *folder, Logbook *logbook, Error *error) {
    _cleanup_free_ char *lock = path_join(folder, "lock");
    _cleanup_json_ json_t *json = NULL;
    int r;

    r = folder_make(folder, 0755, error) ?: file_lock(lock, 0, error);
    if (r < 0)
        return r == -EBUSY ? error_set(error, r, "another autopilot is using %s", folder) : r;

    logbook->lock_fd = r;
    logbook->path = path_join(folder, "logbook.json");
    r = json_read_file(logbook->path, MIB, &json, error);
    if (r == -ENOENT)
        return 0;
    if (r < 0 || json_count_at(json, "format") != LOGBOOK_FORMAT)
        return error_set(error, -EBADMSG, "%s is damaged, or is from a newer Refit", logbook->path);

    STRING_COPY(logbook->release, json_text_at(json, "release"));
    STRING_COPY(logbook->kernel.hex, json_text_at(json, "kernel"));
    STRING_COPY(logbook->failed_inputs.hex, json_text_at(json, "failed_inputs"));
    STRING_COPY(logbook->failure.message, json_text_at(json, "failure"));
    STRING_COPY(logbook->build_failure.message, json_text_at(json, "build_failure"));
    logbook->is_done = json_is_true(json_at(json, "done"));
    logbook->has_reported_failure = json_is_true(json_at(json, "reported_failure"));
    logbook->has_reported_end = json_is_true(json_at(json, "reported_end"));
    return 0;
}

int logbook_save(const Logbook *logbook, Error *error) {
    _cleanup_json_ json_t *json = JSON_OBJECT(
        {"format", json_count(LOGBOOK_FORMAT)}, {"release", json_text(logbook->release)},
        {"kernel", json_text(logbook->kernel.hex)}, {"done", json_boolean(logbook->is_done)},
        {"failed_inputs", json_text(logbook->failed_inputs.hex)},
        {"build_failure", json_text(logbook->build_failure.message)}, {"failure", json_text(logbook->failure.message)},
        {"reported_failure", json_boolean(logbook->has_reported_failure)},
        {"reported_end", json_boolean(logbook->has_reported_end)});
    _cleanup_free_ char *text = json_format(json, true);

    return file_write_text(logbook->path, text, 0644, error);
}

void logbook_done(Logbook *logbook) {
    free(logbook->path);
    closep(&logbook->lock_fd);
}
