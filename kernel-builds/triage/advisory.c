#include "kernel-builds/triage/advisory.h"

#include "common/text.h"

#define DIGITS "0123456789"
#define RANGES_MAX 1000
#define TITLE_LENGTH_MAX 300

size_t cve_id_length(const char *text) {
    const char *year = startswith(text, "CVE-");
    size_t digits = year && strspn(year, DIGITS) == 4 && year[4] == '-' ? strspn(year + 5, DIGITS) : 0;

    return digits >= 4 && digits <= 12 ? strlen("CVE-YYYY-") + digits : 0;
}

bool cve_id_is_valid(const char *text) {
    return !isempty(text) && cve_id_length(text) == strlen(text);
}

Advisory *advisory_new(const char *id) {
    Advisory *advisory = new0(Advisory);

    STRING_COPY(advisory->id, id);
    return advisory;
}

bool range_is_last_fix(const Advisory *advisory, const Range *range) {
    for (size_t i = 0; i < advisory->range_count; i++) {
        KernelVersion other = advisory->ranges[i].fixed;
        bool same_line = range->fixed.stable == 0 ? other.stable == 0 : kernel_version_same_branch(other, range->fixed);

        if (same_line && kernel_version_compare(other, range->fixed) > 0)
            return false;
    }
    return kernel_version_is_set(range->fixed) && kernel_version_compare(range->introduced, range->fixed) <= 0;
}

static int parse_bound(const char *text, KernelVersion *ret) {
    return !text ? -EINVAL : streq(text, "0") ? 0 : kernel_version_parse(text, ret);
}

static int add_range(Advisory *advisory, char *line) {
    const char *introduced = strsep(&line, ":"), *bug_commit = strsep(&line, ":"), *fixed = strsep(&line, ":");
    Range range = {0};

    if (!bug_commit || !line || parse_bound(introduced, &range.introduced) < 0 ||
        parse_bound(fixed, &range.fixed) < 0 || advisory->range_count == RANGES_MAX)
        return -EINVAL;

    if (strlen(line) == COMMIT_LENGTH && consists_of(line, DIGITS "abcdef"))
        STRING_COPY(range.fix_commit, line);
    else if (!streq(line, "0"))
        return -EINVAL;

    *ARRAY_APPEND(advisory->ranges, advisory->range_count) = range;
    return 0;
}

int advisory_read_dyad(Advisory *advisory, char *text, Error *error) {
    unsigned number = 0;

    for (char *cursor = text_skip_bom(text), *line; number++, (line = text_next_line(&cursor));) {
        line = text_strip(line);
        if (!isempty(line) && line[0] != '#' && add_range(advisory, line) < 0)
            return error_set(error, -EBADMSG, "line %u of its .dyad file is not \"version:commit:version:commit\"",
                             number);
    }
    return 0;
}

int advisory_read_record(Advisory *advisory, const char *text, size_t size, Error *error) {
    _cleanup_json_ json_t *record = NULL;
    const json_t *cna;

    if (json_parse("its record", text, size, &record, error) < 0)
        return -EBADMSG;

    cna = json_at(record, "containers.cna");
    if (!json_is_object(cna))
        return error_set(error, -EBADMSG, "its record has no containers.cna");

    free(advisory->title);
    advisory->title = text_disarm(xstrndup(json_text_at(cna, "title"), TITLE_LENGTH_MAX));

    JSON_FOREACH(product, json_at(cna, "affected"))
        JSON_FOREACH(file, json_at(product, "programFiles"))
            if (json_is_string(file) && !strings_contain(&advisory->files, json_string_value(file)))
                strings_add(&advisory->files, json_string_value(file));
    return 0;
}

static const char *bound_text(KernelVersion version, char text[KERNEL_VERSION_TEXT_SIZE]) {
    return kernel_version_is_set(version) ? kernel_version_format(text, version) : "0";
}

json_t *advisory_save(const Advisory *advisory) {
    json_t *ranges = json_array(), *files = json_array();

    for (size_t i = 0; i < advisory->range_count; i++) {
        char introduced[KERNEL_VERSION_TEXT_SIZE], fixed[KERNEL_VERSION_TEXT_SIZE];
        const Range *range = &advisory->ranges[i];

        json_array_append_new(ranges, json_sprintf("%s:0:%s:%s", bound_text(range->introduced, introduced),
                                                   bound_text(range->fixed, fixed),
                                                   isempty(range->fix_commit) ? "0" : range->fix_commit));
    }
    VECTOR_FOREACH(const char, file, &advisory->files)
        json_array_append_new(files, json_string(file));

    return json_build("{ss sb so so so so}", "id", advisory->id, "rejected", advisory->rejected, "title",
                      json_text(advisory->title), "defect", json_text(advisory->defect), "ranges", ranges, "files",
                      files);
}

Advisory *advisory_load(const json_t *saved) {
    Advisory *advisory = advisory_new(json_text_at(saved, "id"));

    advisory->rejected = json_is_true(json_at(saved, "rejected"));
    advisory->title = xstrdup(json_text_at(saved, "title"));
    if (!isempty(json_text_at(saved, "defect")))
        advisory->defect = xstrdup(json_text_at(saved, "defect"));

    JSON_FOREACH(range, json_at(saved, "ranges")) {
        _cleanup_free_ char *line = xstrdup(json_string_value(range) ?: "");

        if (add_range(advisory, line) < 0)
            string_replace(&advisory->defect, "the stored copy of its record is damaged");
    }
    JSON_FOREACH(file, json_at(saved, "files"))
        strings_add(&advisory->files, json_string_value(file) ?: "");
    return advisory;
}

void advisory_free(Advisory *advisory) {
    if (!advisory)
        return;

    free(advisory->title);
    free(advisory->defect);
    free(advisory->ranges);
    strings_done(&advisory->files);
    free(advisory);
}
