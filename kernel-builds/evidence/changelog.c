#include "kernel-builds/evidence/changelog.h"

#include <time.h>

#include "lib/base/buffer.h"
#include "lib/base/text.h"
#include "lib/base/vector.h"

#define ITEM_LENGTH_MAX (4 * KIB)

typedef struct Reader {
    Changelog changelog;
    KernelVersion branch;

    /* The entry being read. Its date is on its last line. */
    char package_version[64];
    bool in_entry;
    Vector fixes;
    size_t first_upload;

    Vector reverts; /* the titles that it quotes so far */

    KernelVersion heading;
    Buffer item;

    Vector later_reverts; /* those of the entries before it in the text */
} Reader;

static void reader_done(Reader *reader) {
    vector_done(&reader->fixes);
    strings_done(&reader->reverts);
    strings_done(&reader->later_reverts);
    changelog_done(&reader->changelog);
    buffer_done(&reader->item);
}

bool is_changelog(const char *text) {
    const char *space = strchr(text, ' ');

    return startswith(text, "linux") && space && space[1] == '(';
}

int debian_version_compare(const char *a, const char *b) {
    /* What follows a tilde marks a backport of the same source. */
    _cleanup_free_ char *left = xstrndup(a, strcspn(a, "~")), *right = xstrndup(b, strcspn(b, "~"));

    return strverscmp(left, right);
}

static char *item_title(const char *item) {
    const char *ids = strstr(item, "(CVE-");
    char *title = xstrndup(item, ids ? (size_t)(ids - item) : strlen(item));

    text_strip(text_disarm(title));
    return title;
}

/* Debian rewrites the start of a title, as in "[x86] cpu: ..." for "x86/cpu: ...", and adds remarks in brackets to its
 * end. A revert quotes it with neither. */
static char *title_without_edits(const char *title) {
    const char *start = title;
    char *text;

    for (const char *mark = title; (mark = strpbrk(mark, ":]")); mark++)
        if (mark[1] == ' ' && !memmem(title, (size_t)(mark - title), " (", strlen(" (")))
            start = mark + strlen(": ");

    text = xstrdup(start);
    if (strstr(text, " ("))
        *strstr(text, " (") = '\0';
    return text;
}

static bool is_title_of(const DebianFix *fix, const char *quoted) {
    _cleanup_free_ char *ours = title_without_edits(fix->title), *theirs = title_without_edits(quoted);

    return strcasecmp(ours, theirs) == 0;
}

/* Within an entry, items run from old to new. */
static void add_revert(Reader *reader, const char *opening_quote, const char *closing_quote) {
    char *quoted = xstrndup(opening_quote + 1, (size_t)MAX(closing_quote - opening_quote - 1, 0));

    VECTOR_FOREACH(DebianFix, fix, &reader->fixes)
        fix->is_reverted |= is_title_of(fix, quoted);
    vector_push(&reader->reverts, quoted);
}

/* Entries run from new to old, and the last of several fixes is the one that counts. */
static void add_fix(Reader *reader, const char *id) {
    DebianFix *fix = map_get(&reader->changelog.fixes, id);

    if (fix && !streq(fix->package_version, reader->package_version))
        return;

    if (!fix) {
        fix = new0(DebianFix);
        STRING_COPY(fix->id, id);
        STRING_COPY(fix->package_version, reader->package_version);
        map_put(&reader->changelog.fixes, fix->id, fix);
        vector_push(&reader->fixes, fix);
    }

    free(fix->title);
    fix->title = item_title(reader->item.data);
    fix->upstream = reader->heading;
    fix->is_reverted = false;
    VECTOR_FOREACH(const char, quoted, &reader->later_reverts)
        fix->is_reverted |= is_title_of(fix, quoted);
}

/* Debian tags a fix with ids in brackets. An id in running text is only talked about, and so is one in the
 * quoted title of a patch that is reverted. */
static void finish_item(Reader *reader) {
    const char *item = buffer_text(&reader->item), *closing_quote = strrchr(item, '"');
    const char *revert = strcasestr(item, "revert \"");

    if (revert)
        add_revert(reader, strchr(revert, '"'), closing_quote);

    for (const char *tag = revert ? closing_quote : item; (tag = strstr(tag, "(CVE-"));) {
        size_t length;

        for (tag++; (length = cve_id_length(tag)) > 0; tag += length + strspn(tag + length, ", ")) {
            _cleanup_free_ char *id = xstrndup(tag, length);

            add_fix(reader, id);
        }
    }
    buffer_done(&reader->item);
}

static int finish_entry(Reader *reader, const char *line) {
    const char *date = strstr(line, ">  "), *end;
    struct tm fields = {0};
    usec_t time;
    long offset;

    end = date ? strptime(date + strlen(">  "), "%a, %d %b %Y %H:%M:%S %z", &fields) : NULL;
    if (!end)
        return -EBADMSG;

    offset = fields.tm_gmtoff;
    time = (usec_t)(timegm(&fields) - offset) * USEC_PER_SEC;

    VECTOR_FOREACH(DebianFix, fix, &reader->fixes)
        fix->uploaded_usec = time;
    for (size_t i = reader->first_upload; i < reader->changelog.upload_count; i++)
        reader->changelog.uploads[i].time_usec = time;

    VECTOR_FOREACH(char, quoted, &reader->reverts)
        vector_push(&reader->later_reverts, quoted);
    vector_done(&reader->reverts);
    vector_done(&reader->fixes);
    reader->first_upload = reader->changelog.upload_count;
    reader->in_entry = false;
    return 0;
}

/* False once the entries have left the branch. */
static bool start_entry(Reader *reader, const char *line) {
    const char *open = strchr(line, '(') + 1;
    _cleanup_free_ char *package_version = xstrndup(open, strcspn(open, ")"));
    KernelVersion version;

    if (kernel_version_parse_release(package_version, &version) < 0)
        return false;
    if (!kernel_version_is_set(reader->branch))
        reader->branch = version;

    STRING_COPY(reader->package_version, package_version);
    reader->in_entry = kernel_version_same_branch(version, reader->branch);
    reader->heading = (KernelVersion){0};
    return reader->in_entry;
}

static void take_line(Reader *reader, char *line) {
    size_t indent = strspn(line, " ");
    char *text = text_strip(line);
    const char *heading = strstr(text, "/ChangeLog-");
    bool is_bullet = (text[0] == '*' || text[0] == '-' || text[0] == '+') && text[1] == ' ';

    if (is_bullet || heading || isempty(text) || indent <= 2)
        finish_item(reader);
    if (indent <= 2 && !isempty(text))
        reader->heading = (KernelVersion){0};

    if (heading && kernel_version_parse(heading + strlen("/ChangeLog-"), &reader->heading) == 0) {
        ARRAY_APPEND(reader->changelog.uploads, reader->changelog.upload_count)->version = reader->heading;
        return;
    }

    text += is_bullet ? 2 : 0;
    buffer_append(&reader->item, text, strlen(text));
    buffer_append(&reader->item, " ", 1);
}

int changelog_read(char *text, Changelog *ret, Error *error) {
    _cleanup_(reader_done) Reader reader = {.item = BUFFER(ITEM_LENGTH_MAX)};
    unsigned number = 0;

    for (char *cursor = text, *line; number++, (line = text_next_line(&cursor));) {
        if (!reader.in_entry) {
            if (is_changelog(line) && !start_entry(&reader, line))
                break;
        } else if (!startswith(line, " -- "))
            take_line(&reader, line);
        else {
            finish_item(&reader);
            if (finish_entry(&reader, line) < 0)
                return error_set(error, -EBADMSG, "line %u of the changelog ends an entry, and has no date", number);
        }
    }

    if (reader.in_entry)
        return error_set(error, -EBADMSG, "the changelog is cut short, in the entry for %s", reader.package_version);

    *ret = TAKE_STRUCT(reader.changelog);
    return 0;
}

char *changelog_format_fixes(const Changelog *changelog) {
    _cleanup_vector_ Vector fixes = map_values(&changelog->fixes);
    _cleanup_strings_ Vector lines = {0};

    VECTOR_FOREACH(const DebianFix, fix, &fixes)
        if (kernel_version_is_set(fix->upstream))
            vector_push(&lines, xasprintf("%s %s %s\n", fix->is_reverted ? "reverts" : "fixes", fix->id,
                                          FORMAT_VERSION(fix->upstream)));
    return strings_join(&lines, "");
}

void debian_fixes_done(Map *fixes) {
    MAP_FOREACH(DebianFix, fix, fixes)
        free(fix->title);
    map_free_values(fixes);
}

void changelog_done(Changelog *changelog) {
    debian_fixes_done(&changelog->fixes);
    free(changelog->uploads);
    *changelog = (Changelog){0};
}
