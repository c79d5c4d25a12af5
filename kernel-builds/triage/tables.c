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

static int read_mentions(Feed *feed, const Vector *cells, Error *error) {
    usec_t time = first_date(cells);

    VECTOR_FOREACH(const char, cell, cells) {
        char id[CVE_ID_SIZE];
        int r;

        if (cell_index > 0 && !looks_like_cve(cell))
            break;

        r = cve_id_parse(cell, id, error);
        if (r < 0)
            return r;
        if (time > 0 || feed->kind == FEED_EXPLOITED)
            feed_add_mention(feed, id, time);
    }
    return 0;
}

int table_read(Feed *feed, char *text, Error *error) {
    bool is_kev = false, in_rows = false;
    unsigned number = 0;

    for (char *cursor = text, *line; number++, (line = text_next_line(&cursor));) {
        _cleanup_vector_ Vector cells = split_row(line);
        const char *first = cells.count > 0 ? cells.items[0] : NULL;
        int r;

        /* Blank lines, and the titles and headings above the first row. */
        if (!first || (!in_rows && !looks_like_cve(first) && !looks_like_version(first))) {
            is_kev |= strings_contain(&cells, "dateAdded");
            continue;
        }

        in_rows = true;
        if (feed->kind == FEED_ANY && looks_like_version(first))
            feed->kind = FEED_DATES;
        else if (feed->kind == FEED_ANY)
            feed->kind = first_date(&cells) > 0 && !is_kev ? FEED_DISCLOSURES : FEED_EXPLOITED;

        r = (feed->kind == FEED_DATES ? read_release : read_mentions)(feed, &cells, error);
        if (r < 0)
            return error_prefix(error, r, "line %u", number);
    }
    return 0;
}
