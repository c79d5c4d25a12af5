#include "kernel-builds/triage/advisory.h"

#include "lib/base/text.h"

const char *const priority_names[PRIORITY_COUNT + 1] = {"routine", "escalation", "exploited"};
const char *const reach_names[REACH_COUNT + 1] = {"unknown", "user", "network", "root", "hardware"};
static const char *const bug_class_names[BUG_CLASS_COUNT + 1] = {"other", "lifetime", "bounds", "corruption"};

Advisory *advisory_new(const char *id) {
    Advisory *advisory = new0(Advisory);

    STRING_COPY(advisory->id, id);
    return advisory;
}

Advisory *advisory_copy(const Advisory *advisory) {
    _cleanup_json_ json_t *saved = advisory_save(advisory);

    return advisory_load(saved);
}

void advisory_add_range(Advisory *advisory, KernelVersion introduced, KernelVersion fixed, const char *commit) {
    Range *range = ARRAY_APPEND(advisory->ranges, advisory->range_count);

    *range = (Range){.introduced = introduced, .fixed = fixed};
    STRING_COPY(range->fix_commit, commit);
}

void advisory_add_file(Advisory *advisory, const char *path) {
    path = text_or(startswith(path, "./"), path);
    if (!isempty(path) && !strings_contain(&advisory->files, path))
        vector_push(&advisory->files, text_disarm(xstrdup(path)));
}

bool fixes_share_line(KernelVersion a, KernelVersion b) {
    if (a.stable == 0 && b.stable == 0)
        return kernel_version_is_set(a) == kernel_version_is_set(b);
    return a.stable > 0 && b.stable > 0 && kernel_version_same_branch(a, b);
}

bool range_is_last_fix(const Advisory *advisory, const Range *range) {
    ARRAY_FOREACH(other, advisory->ranges, advisory->range_count)
        if (fixes_share_line(other->fixed, range->fixed) && kernel_version_compare(other->fixed, range->fixed) > 0)
            return false;

    return kernel_version_is_set(range->fixed) && kernel_version_compare(range->introduced, range->fixed) <= 0;
}

/* "0" stands for no version, and leaves `ret` as it is. */
static int parse_bound(const char *text, KernelVersion *ret) {
    if (!text)
        return -EINVAL;
    if (streq(text, "0"))
        return 0;

    return kernel_version_parse(text, ret);
}

static int read_range(Advisory *advisory, char *line) {
    const char *first = strsep(&line, ":"), *bug_commit = strsep(&line, ":"), *last = strsep(&line, ":");
    KernelVersion introduced = {0}, fixed = {0};

    if (!bug_commit || !line || parse_bound(first, &introduced) < 0 || parse_bound(last, &fixed) < 0)
        return -EINVAL;
    if (!streq(line, "0") && (!starts_with_commit(line) || line[COMMIT_LENGTH] != '\0'))
        return -EINVAL;

    advisory_add_range(advisory, introduced, fixed, streq(line, "0") ? "" : line);
    return 0;
}

int advisory_read_dyad(Advisory *advisory, char *text, Error *error) {
    unsigned number = 0;

    for (char *cursor = text, *line; number++, (line = text_next_line(&cursor));) {
        line = text_strip(line);
        if (!isempty(line) && line[0] != '#' && read_range(advisory, line) < 0)
            return error_set(error, -EBADMSG, "line %u is not \"version:commit:version:commit\"", number);
        if (advisory->range_count > RANGES_MAX)
            return error_set(error, -EBADMSG, "it has more than the limit of %d ranges", RANGES_MAX);
    }
    return 0;
}

static const char *bound_text(KernelVersion version, char text[KERNEL_VERSION_TEXT_SIZE]) {
    return kernel_version_is_set(version) ? kernel_version_format(text, version) : "0";
}

json_t *advisory_save(const Advisory *advisory) {
    json_t *ranges = json_array();

    ARRAY_FOREACH(range, advisory->ranges, advisory->range_count) {
        char introduced[KERNEL_VERSION_TEXT_SIZE], fixed[KERNEL_VERSION_TEXT_SIZE];

        json_array_append_new(ranges, json_sprintf("%s:0:%s:%s", bound_text(range->introduced, introduced),
                                                   bound_text(range->fixed, fixed),
                                                   isempty(range->fix_commit) ? "0" : range->fix_commit));
    }

    return JSON_OBJECT({"id", json_text(advisory->id)}, {"rejected", json_boolean(advisory->rejected)},
                       {"title", json_text(advisory->title)}, {"defect", json_text(advisory->defect)},
                       {"ranges", ranges}, {"files", json_texts(&advisory->files)}, {"cvss", json_text(advisory->cvss)},
                       {"score_tenths", json_count(advisory->score_tenths)},
                       {"bug_class", json_text(bug_class_names[advisory->bug_class])},
                       {"reach", json_text(reach_names[advisory->reach])}, {"names", json_text(advisory->names)},
                       {"features", json_text(advisory->features)},
                       {"priority", json_text(priority_names[advisory->given_priority])},
                       {"published", json_time(advisory->published_usec)}, {"seen", json_time(advisory->seen_usec)},
                       {"arrived", json_boolean(advisory->arrived)});
}

static char *copy_unless_empty(const char *text) {
    return isempty(text) ? NULL : xstrdup(text);
}

Advisory *advisory_load(const json_t *saved) {
    Advisory *advisory = advisory_new(json_text_at(saved, "id"));

    advisory->rejected = json_is_true(json_at(saved, "rejected"));
    advisory->title = copy_unless_empty(json_text_at(saved, "title"));
    advisory->defect = copy_unless_empty(json_text_at(saved, "defect"));
    advisory->cvss = copy_unless_empty(json_text_at(saved, "cvss"));
    advisory->score_tenths = (unsigned)json_count_at(saved, "score_tenths");
    advisory->bug_class = (BugClass)MAX(name_lookup(bug_class_names, json_text_at(saved, "bug_class")), 0);
    advisory->reach = (Reach)MAX(name_lookup(reach_names, json_text_at(saved, "reach")), 0);
    advisory->names = copy_unless_empty(json_text_at(saved, "names"));
    advisory->features = copy_unless_empty(json_text_at(saved, "features"));
    advisory->given_priority = (Priority)MAX(name_lookup(priority_names, json_text_at(saved, "priority")), 0);
    advisory->published_usec = json_time_at(saved, "published");
    advisory->seen_usec = json_time_at(saved, "seen");
    advisory->arrived = json_is_true(json_at(saved, "arrived"));

    JSON_FOREACH(range, json_at(saved, "ranges")) {
        _cleanup_free_ char *line = xstrdup(text_or(json_string_value(range), ""));

        if (read_range(advisory, line) < 0)
            string_replace(&advisory->defect, "the stored copy of its record is damaged");
    }
    JSON_FOREACH(file, json_at(saved, "files"))
        strings_add(&advisory->files, text_or(json_string_value(file), ""));
    return advisory;
}

void advisory_free(Advisory *advisory) {
    if (!advisory)
        return;

    free(advisory->title);
    free(advisory->defect);
    free(advisory->cvss);
    free(advisory->names);
    free(advisory->features);
    free(advisory->ranges);
    strings_done(&advisory->files);
    free(advisory);
}
