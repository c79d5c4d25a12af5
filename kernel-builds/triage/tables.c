#include "kernel-builds/triage/tables.h"

#include <ctype.h>

#include "common/text.h"

#define SEPARATORS "\t ,;|\"'[]"

static Vector split_row(char *line) {
    Vector cells = {0};
    char *rest;

    *strchrnul(line, '#') = '\0';
    for (char *cell = strtok_r(line, SEPARATORS, &rest); cell; cell = strtok_r(NULL, SEPARATORS, &rest))
        if (cells.count > 0 || !consists_of(cell, "-*"))
            vector_push(&cells, cell);
    return cells;
}

static bool looks_like_cve(const char *cell) {
    return strncasecmp(cell, "CVE", 3) == 0 && strpbrk(cell, "0123456789");
}

static bool looks_like_version(const char *cell) {
    return isdigit((unsigned char)cell[cell[0] == 'v']);
}

static usec_t first_date(const Vector *cells) {
    usec_t time;

    VECTOR_FOREACH(const char, cell, cells)
        if (parse_time(cell, &time) == 0)
            return time;
    return 0;
}

static int read_release(Feed *feed, const Vector *cells, Error *error) {
    const char *name = cells->items[0], *date = cells->items[1] ?: "";
    KernelVersion version;
    usec_t time;

    if (kernel_version_parse(name, &version) < 0)
        return error_set(error, -EBADMSG, "\"%.40s\" is not a kernel version", name);
    if (parse_time(date, &time) < 0)
        return error_set(error, -EBADMSG, "\"%.40s\" is not a date such as 2026-04-30", date);

    /* Tables write an unknown date as 1970-01-01. */
    if (time > 0)
        feed_add_release(feed, version, time, false);
    return 0;
}

static bool has_cve(const Vector *cells) {
    VECTOR_FOREACH(const char, cell, cells)
        if (looks_like_cve(cell))
            return true;
    return false;
}

/* What a table's headings say of its ids and dates. */
static FeedKind read_headings(const Vector *cells, FeedKind so_far) {
    VECTOR_FOREACH(const char, cell, cells) {
        if (streq(cell, "dateAdded"))
            return FEED_EXPLOITED;
        if (strcasestr(cell, "disclos") || strcasestr(cell, "publi") || strcasestr(cell, "seen"))
            so_far = FEED_DISCLOSURES;
    }
    return so_far;
}

/* In an operator's list of exploited CVEs, every id counts. In other tables, later columns are notes. */
static int read_mentions(Feed *feed, const Vector *cells, bool takes_all, Error *error) {
    usec_t time = first_date(cells);
    bool is_bare = !has_cve(cells), has_found = false;

    VECTOR_FOREACH(const char, cell, cells) {
        char id[CVE_ID_SIZE];
        int r;

        if (!looks_like_cve(cell) && has_found && !takes_all)
            break;
        if (!looks_like_cve(cell) && !is_bare)
            continue;

        has_found = true;
        r = cve_id_parse(cell, id, error);
        if (r < 0)
            return r;
        if (time > 0 || feed->kind == FEED_EXPLOITED)
            feed_add_mention(feed, id, time);
    }
    return 0;
}

int table_read(Feed *feed, char *text, Error *error) {
    FeedKind headed = FEED_ANY;
    bool in_rows = false;
    unsigned number = 0;

    for (char *cursor = text, *line; number++, (line = text_next_line(&cursor));) {
        _cleanup_vector_ Vector cells = split_row(line);
        const char *first = cells.count > 0 ? cells.items[0] : NULL;
        int r;

        /* Blank lines, and the titles and headings above the first row. */
        if (!first || (!in_rows && !has_cve(&cells) && !looks_like_version(first))) {
            headed = read_headings(&cells, headed);
            continue;
        }

        in_rows = true;
        if (feed->kind == FEED_ANY && !has_cve(&cells))
            feed->kind = FEED_DATES;
        else if (feed->kind == FEED_ANY)
            feed->kind = first_date(&cells) > 0 ? headed : FEED_EXPLOITED;
        if (feed->kind == FEED_ANY)
            return error_set(error, -EINVAL,
                             "its ids and dates could be of either kind; say which with `--kind exploited` or "
                             "`--kind disclosures`, or give it to `refit triage` as --kev");

        r = feed->kind == FEED_DATES
                ? read_release(feed, &cells, error)
                : read_mentions(feed, &cells, feed->kind == FEED_EXPLOITED && headed != FEED_EXPLOITED, error);
        if (r < 0)
            return error_prefix(error, r, "line %u", number);
    }
    return 0;
}
