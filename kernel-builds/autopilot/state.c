#include "kernel-builds/autopilot/state.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#define STATE_FORMAT 1

int autopilot_state_open(const char *folder, AutopilotState *state, Error *error) {
    _cleanup_free_ char *lock = path_join(folder, "lock");
    _cleanup_json_ json_t *json = NULL;
    int r;

    r = folder_make(folder, 0755, error);
    if (r < 0)
        return r;

    r = file_lock(lock, 0, error);
    if (r == -EBUSY)
        return error_set(error, r, "another autopilot is using %s", folder);
    if (r < 0)
        return r;

    state->lock_fd = r;
    state->path = path_join(folder, "logbook.json");
    r = json_read_file(state->path, MIB, &json, error);
    if (r == -ENOENT)
        return 0;
    if (r < 0 || json_count_at(json, "format") != STATE_FORMAT)
        return error_set(error, -EBADMSG, "%s is damaged, or is from a newer Refit", state->path);

    STRING_COPY(state->release, json_text_at(json, "release"));
    STRING_COPY(state->kernel.hex, json_text_at(json, "kernel"));
    STRING_COPY(state->failed_inputs.hex, json_text_at(json, "failed_inputs"));
    STRING_COPY(state->failure.message, json_text_at(json, "failure"));
    STRING_COPY(state->build_failure.message, json_text_at(json, "build_failure"));
    state->is_done = json_is_true(json_at(json, "done"));
    state->has_reported_failure = json_is_true(json_at(json, "reported_failure"));
    state->has_reported_end = json_is_true(json_at(json, "reported_end"));
    return 0;
}

int autopilot_state_save(const AutopilotState *state, Error *error) {
    _cleanup_json_ json_t *json = JSON_OBJECT(
        {"format", json_count(STATE_FORMAT)}, {"release", json_text(state->release)},
        {"kernel", json_text(state->kernel.hex)}, {"done", json_boolean(state->is_done)},
        {"failed_inputs", json_text(state->failed_inputs.hex)},
        {"build_failure", json_text(state->build_failure.message)}, {"failure", json_text(state->failure.message)},
        {"reported_failure", json_boolean(state->has_reported_failure)},
        {"reported_end", json_boolean(state->has_reported_end)});
    _cleanup_free_ char *text = json_format(json, true);

    return file_write_text(state->path, text, 0644, error);
}

void autopilot_state_done(AutopilotState *state) {
    free(state->path);
    closep(&state->lock_fd);
}
