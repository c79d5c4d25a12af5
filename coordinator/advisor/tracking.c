#include "coordinator/advisor/tracking.h"

#include "lib/base/text.h"

static int read_ranges(const CveEntry *entry, Advisory *advisory, Error *error) {
    KernelVersion introduced = {0}, fixed;

    if (entry->introduced && kernel_version_parse(entry->introduced, &introduced) < 0)
        return argument_error(error, "introduced", "must be a version such as 5.15");

    VECTOR_FOREACH(const char, text, &entry->fixed) {
        if (kernel_version_parse(text, &fixed) < 0 || kernel_version_compare(fixed, introduced) <= 0)
            return argument_error(error, "fixed",
                                  "must be versions such as 6.1.172, later than the one that brought the bug");
        advisory_add_range(advisory, introduced, fixed, "");
    }
    VECTOR_FOREACH(const char, commit, &entry->commits) {
        if (!starts_with_commit(commit))
            return argument_error(error, "commits", "must each have all 40 hex digits");
        advisory_add_range(advisory, introduced, (KernelVersion){0}, commit);
    }

    if (advisory->range_count == 0)
        advisory_add_range(advisory, introduced, (KernelVersion){0}, "");

    /* A bug in a stable release was backported from mainline, so the later branches have it too. */
    if (introduced.stable > 0)
        advisory_add_range(advisory, kernel_version_next_branch(introduced), (KernelVersion){0}, "");
    return 0;
}

/* So that adding it again cannot dismiss it, or lower it, by leaving something out. */
static void keep_earlier_entry(const TrackedCve *tracked, Advisory *advisory) {
    _cleanup_(advisory_freep) Advisory *earlier = NULL;
    _cleanup_json_ json_t *saved = NULL;

    if (!tracked)
        return;

    json_parse("", tracked->advisory, strlen(tracked->advisory), &saved, NULL);
    earlier = advisory_load(saved);
    VECTOR_FOREACH(const char, file, &earlier->files)
        advisory_add_file(advisory, file);

    advisory->given_priority = earlier->given_priority;
    if (advisory->published_usec == 0)
        advisory->published_usec = earlier->published_usec;
    if (isempty(advisory->title) && earlier->title)
        string_replace(&advisory->title, earlier->title);
}

static int make_advisory(const Fleet *fleet, const CveEntry *entry, Advisory *advisory, Error *error) {
    int r;

    r = cve_id_parse(entry->id, advisory->id, error);
    if (r < 0)
        return r;

    r = read_ranges(entry, advisory, error);
    if (r < 0)
        return r;

    if (entry->disclosed && parse_time(entry->disclosed, &advisory->published_usec) < 0)
        return argument_error(error, "disclosed", "must be a date such as 2026-04-30");

    /* A path that is in no tree would be taken for code that is not built. */
    VECTOR_FOREACH(const char, file, &entry->files) {
        if (strpbrk(file, " \t,;:*\\"))
            return argument_error(error, "files", "must each be one path, such as kernel/fork.c, and \"%.100s\" is not",
                                  file);
        advisory_add_file(advisory, file);
    }

    advisory->title = xstrdup(entry->title);
    advisory->given_priority = PRIORITY_ESCALATION;
    keep_earlier_entry(map_get(&fleet->tracked, advisory->id), advisory);
    if (advisory->files.count > ADVISORY_FILES_MAX)
        return argument_error(error, "files", "and those that were added before come to more than the limit of %d",
                              ADVISORY_FILES_MAX);
    if (entry->priority >= 0)
        advisory->given_priority = (Priority)entry->priority;
    return 0;
}

int cve_track(Fleet *fleet, const Caller *caller, const CveEntry *entry, Error *error) {
    _cleanup_(advisory_freep) Advisory *advisory = advisory_new("");
    _cleanup_json_ json_t *saved = NULL;
    TrackedCve *tracked, *old;
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    r = make_advisory(fleet, entry, advisory, error);
    if (r < 0)
        return r;

    old = map_get(&fleet->tracked, advisory->id);
    if (!old && fleet->tracked.count >= TRACKED_MAX)
        return error_set(error, -EBUSY, "%d CVEs were added by hand, which is the limit", TRACKED_MAX);

    advisory->seen_usec = old ? old->added_usec : fleet_now(fleet).realtime;
    saved = advisory_save(advisory);
    tracked = new0(TrackedCve);
    *tracked = (TrackedCve){
        .id = xstrdup(advisory->id),
        .advisory = json_format(saved, false),
        .author = xstrdup(caller->name),
        .added_usec = advisory->seen_usec,
    };
    fleet_add(fleet, RECORD_TRACKED, tracked);
    record_free(RECORD_TRACKED, old);
    caller_audit(fleet, caller, advisory->id);
    return 0;
}

int cve_untrack(Fleet *fleet, const Caller *caller, const char *id, Error *error) {
    TrackedCve *tracked = map_get(&fleet->tracked, id);
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    if (!tracked)
        return error_set(error, -ENOENT, "%.40s was not added by hand", id);

    caller_audit(fleet, caller, id);
    fleet_delete(fleet, RECORD_TRACKED, tracked);
    return 0;
}
