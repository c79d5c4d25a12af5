/* feed_save() and feed_load(). */
#include "kernel-builds/triage/feed.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

static const char *const product_names[PRODUCT_COUNT + 1] = {
    [PRODUCT_UNSTATED] = "unstated", [PRODUCT_LINUX] = "linux", [PRODUCT_OTHER] = "other"};

/* Takes `value`. */
static void add_line(Buffer *text, const char *type, json_t *value) {
    _cleanup_json_ json_t *wrapped = json_build("{so}", type, value);
    _cleanup_free_ char *line = json_format(wrapped, false);

    buffer_append(text, line, strlen(line));
    buffer_append(text, "\n", 1);
}

static json_t *save_debian_fix(const DebianFix *fix) {
    return json_build("{ss sb so so so so}", "id", fix->id, "reverted", fix->is_reverted, "title",
                      json_text(fix->title), "upstream",
                      json_text(kernel_version_is_set(fix->upstream) ? FORMAT_VERSION(fix->upstream) : NULL),
                      "package_version", json_text(fix->package_version), "uploaded", json_time(fix->uploaded_usec));
}

static void load_debian_fix(Feed *feed, const json_t *saved) {
    DebianFix *fix = new0(DebianFix);

    STRING_COPY(fix->id, json_text_at(saved, "id"));
    STRING_COPY(fix->package_version, json_text_at(saved, "package_version"));
    kernel_version_parse(json_text_at(saved, "upstream"), &fix->upstream);
    fix->title = xstrdup(json_text_at(saved, "title"));
    fix->uploaded_usec = json_time_at(saved, "uploaded");
    fix->is_reverted = json_is_true(json_at(saved, "reverted"));
    map_put(&feed->debian_fixes, fix->id, fix);
}

static void load_mention(Feed *feed, const json_t *saved) {
    Mention *mention = feed_add_mention(feed, json_text_at(saved, "id"), json_time_at(saved, "time"));

    mention->product = (Product)MAX(name_lookup(product_names, json_text_at(saved, "product")), PRODUCT_UNSTATED);
}

int feed_save(const Feed *feed, const char *folder, Digest *ret_revision, Error *error) {
    _cleanup_vector_ Vector advisories = map_values(&feed->advisories), fixes = map_values(&feed->debian_fixes);
    _cleanup_vector_ Vector releases = map_values(&feed->releases), mentions = map_values(&feed->mentions);
    _cleanup_vector_ Vector diffs = map_values(&feed->diffs);
    _cleanup_buffer_ Buffer text = BUFFER(SIZE_MAX / 2);
    _cleanup_free_ char *path = NULL;

    add_line(&text, "as_of", json_time(feed->as_of_usec));
    VECTOR_FOREACH(const Mention, mention, &mentions)
        add_line(&text, "mention",
                 JSON_OBJECT({"id", json_text(mention->id)}, {"time", json_time(mention->time_usec)},
                             {"product", json_text(product_names[mention->product])}));
    VECTOR_FOREACH(const Advisory, advisory, &advisories)
        add_line(&text, "advisory", advisory_save(advisory));
    VECTOR_FOREACH(const DebianFix, fix, &fixes)
        add_line(&text, "debian_fix", save_debian_fix(fix));
    VECTOR_FOREACH(const Diff, diff, &diffs)
        add_line(&text, "diff", diff_save(diff));
    VECTOR_FOREACH(const Release, release, &releases)
        add_line(&text, "release",
                 json_build("{ss so sb}", "version", release->version, "time", json_time(release->time_usec),
                            "is_upload", release->is_upload));
    if (text.size > FEED_KEPT_SIZE_MAX)
        return error_set(error, -EINVAL, "its records come to more than the limit of %s",
                         FORMAT_SIZE(FEED_KEPT_SIZE_MAX));

    *ret_revision = digest_of(text.data, text.size);
    path = path_join(folder, ret_revision->hex);
    return file_write(path, text.data, text.size, 0600, error);
}

static void load_line(Feed *feed, const json_t *line) {
    const json_t *release = json_at(line, "release");
    KernelVersion version;

    if (json_at(line, "as_of"))
        feed->as_of_usec = json_time_at(line, "as_of");
    if (json_at(line, "mention"))
        load_mention(feed, json_at(line, "mention"));
    if (json_at(line, "advisory")) {
        Advisory *advisory = advisory_load(json_at(line, "advisory"));

        map_put(&feed->advisories, advisory->id, advisory);
    }
    if (json_at(line, "diff"))
        diff_load(&feed->diffs, json_at(line, "diff"));
    if (json_at(line, "debian_fix"))
        load_debian_fix(feed, json_at(line, "debian_fix"));
    if (kernel_version_parse(json_text_at(release, "version"), &version) == 0)
        feed_add_release(feed, version, json_time_at(release, "time"), json_is_true(json_at(release, "is_upload")));
}

int feed_load(const char *path, FeedKind kind, Feed **ret, Error *error) {
    _cleanup_(feed_freep) Feed *feed = new0(Feed);
    _cleanup_buffer_ Buffer text = {0};
    int r;

    r = file_read(path, FEED_KEPT_SIZE_MAX, &text, error);
    if (r < 0)
        return r;

    if (!streq(digest_of(text.data, text.size).hex, basename(path)))
        return error_set(error, -EBADMSG, "%s is damaged", path);

    feed->kind = kind;
    for (char *cursor = text.data, *line; (line = text_next_line(&cursor));) {
        _cleanup_json_ json_t *json = NULL;

        if (json_parse(path, line, strlen(line), &json, error) < 0)
            return -EBADMSG;
        load_line(feed, json);
    }

    *ret = TAKE_PTR(feed);
    return 0;
}
