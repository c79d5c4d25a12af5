#include "node-agent/agent/sandbox/journal.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#define JOURNAL_FORMAT 1

const char *const phase_names[PHASE_COUNT + 1] = {
    [PHASE_STOPPED] = "stopped",   [PHASE_PREBOOTING] = "prebooting", [PHASE_DRAINING] = "draining",
    [PHASE_STOPPING] = "stopping", [PHASE_STARTING] = "starting",     [PHASE_RUNNING] = "running",
    [PHASE_FAILED] = "failed",     [PHASE_REMOVING] = "removing",     [PHASE_REMOVED] = "removed",
    [PHASE_HELD] = "held",         [PHASE_FROZEN] = "frozen",         [PHASE_SETTLING] = "settling",
    [PHASE_SAVING] = "saving",     [PHASE_PAUSED] = "paused",
};

typedef struct Entry {
    const char *key;
    enum {
        ENTRY_TEXT,
        ENTRY_NUMBER,
        ENTRY_FLAG
    } type;
    size_t offset, size;
} Entry;

#define ENTRY(entry_type, name, member)                                           \
    {                                                                             \
        .key = (name), .type = (entry_type), .offset = offsetof(Journal, member), \
        .size = sizeof(((Journal *)NULL)->member)                                 \
    }

static const Entry entries[] = {
    ENTRY(ENTRY_TEXT, "name", spec.name),
    ENTRY(ENTRY_TEXT, "image", spec.image),
    ENTRY(ENTRY_TEXT, "ordered_kernel", spec.kernel),
    ENTRY(ENTRY_NUMBER, "move", spec.move),
    ENTRY(ENTRY_NUMBER, "relocation", spec.relocation),
    ENTRY(ENTRY_NUMBER, "transit", transit),
    ENTRY(ENTRY_NUMBER, "drain_usec", spec.drain_usec),
    ENTRY(ENTRY_FLAG, "needs_clearance", spec.needs_clearance),
    ENTRY(ENTRY_FLAG, "withdrawn", spec.withdrawn),
    ENTRY(ENTRY_FLAG, "held", spec.held),
    ENTRY(ENTRY_FLAG, "stops_gently", spec.stops_gently),
    ENTRY(ENTRY_FLAG, "quarantined", spec.quarantined),
    ENTRY(ENTRY_NUMBER, "filter_kills", filter_kills),
    ENTRY(ENTRY_FLAG, "has_disk", has_disk),
    ENTRY(ENTRY_FLAG, "carries", spec.carries),
    ENTRY(ENTRY_NUMBER, "idle_usec", spec.idle_usec),
    ENTRY(ENTRY_TEXT, "ancestors", spec.ancestors),
    ENTRY(ENTRY_TEXT, "holder", holder),
    ENTRY(ENTRY_TEXT, "boot", boot),
    ENTRY(ENTRY_NUMBER, "checkpoint", checkpoint),
    ENTRY(ENTRY_FLAG, "is_announced", is_announced),
    ENTRY(ENTRY_NUMBER, "carry", carry),
    ENTRY(ENTRY_TEXT, "carry_detail", carry_detail),
    ENTRY(ENTRY_TEXT, "kernel", kernel),
    ENTRY(ENTRY_TEXT, "initramfs", initramfs),
    ENTRY(ENTRY_TEXT, "vmm", vmm),
    ENTRY(ENTRY_TEXT, "vmm_digest", vmm_digest),
    ENTRY(ENTRY_TEXT, "host_boot", host_boot),
    ENTRY(ENTRY_TEXT, "next_kernel", next_kernel),
    ENTRY(ENTRY_TEXT, "fallback_kernel", fallback_kernel),
    ENTRY(ENTRY_FLAG, "falling_back", falling_back),
    ENTRY(ENTRY_FLAG, "stop_first", stop_first),
    ENTRY(ENTRY_NUMBER, "drain_ends_usec", drain_ends_usec),
    ENTRY(ENTRY_FLAG, "has_run_hook", has_run_hook),
    ENTRY(ENTRY_NUMBER, "ended_move", ended_move),
    ENTRY(ENTRY_TEXT, "move_error", move_error),
    ENTRY(ENTRY_TEXT, "failure", failure),
};

static const char *const goal_names[] = {
    [GOAL_STOPPED] = "stopped", [GOAL_RUNNING] = "running", [GOAL_REMOVED] = "removed", [GOAL_PAUSED] = "paused", NULL};

static json_t *describe_entry(const Journal *journal, const Entry *entry) {
    const void *member = (const char *)journal + entry->offset;

    if (entry->type == ENTRY_TEXT)
        return json_text(member);
    if (entry->type == ENTRY_NUMBER)
        return json_count(*(const uint64_t *)member);
    return json_boolean(*(const bool *)member);
}

int journal_write(const Journal *journal, Error *error) {
    _cleanup_json_ json_t *json = json_build("{si ss ss}", "format", JOURNAL_FORMAT, "phase",
                                             phase_names[journal->phase], "goal", goal_names[journal->spec.goal]);
    _cleanup_free_ char *path = path_join(JOURNAL_FOLDER, journal->spec.id.hex), *text = NULL;

    ARRAY_FOREACH(entry, entries, ELEMENTSOF(entries))
        json_object_set_new(json, entry->key, describe_entry(journal, entry));

    machine_settings_to_json(&journal->spec.machine, json);
    json_object_set_new(json, "workload", json_text(journal->workload));
    text = json_format(json, true);
    return file_write_text(path, text, 0600, error);
}

int journal_read(const char *id, Journal *ret, Error *error) {
    _cleanup_free_ char *path = path_join(JOURNAL_FOLDER, id);
    _cleanup_json_ json_t *json = NULL;
    int phase, goal, r;

    r = json_read_file(path, MIB, &json, error);
    if (r < 0)
        return r;

    phase = name_lookup(phase_names, json_text_at(json, "phase"));
    goal = name_lookup(goal_names, json_text_at(json, "goal"));
    if (json_count_at(json, "format") != JOURNAL_FORMAT || phase < 0 || goal < 0)
        return error_set(error, -EBADMSG, "%s is damaged, or is from a newer Refit", path);

    *ret = (Journal){.phase = (Phase)phase, .spec.goal = (Goal)goal, .spec.machine = machine_settings_from_json(json)};
    STRING_COPY(ret->spec.id.hex, id);
    ret->workload = xstrdup(json_text_at(json, "workload"));

    ARRAY_FOREACH(entry, entries, ELEMENTSOF(entries)) {
        void *member = (char *)ret + entry->offset;

        if (entry->type == ENTRY_TEXT)
            string_copy(member, entry->size, json_text_at(json, entry->key));
        else if (entry->type == ENTRY_NUMBER)
            *(uint64_t *)member = json_count_at(json, entry->key);
        else
            *(bool *)member = json_is_true(json_at(json, entry->key));
    }

    /* The first release carried no processes, and so wrote only the holder. */
    if (isempty(ret->boot.hex))
        ret->boot = ret->holder;
    return 0;
}

int journal_remove(const char *id, Error *error) {
    _cleanup_free_ char *path = path_join(JOURNAL_FOLDER, id);

    return path_remove(path, error);
}
