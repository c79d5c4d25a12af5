#include "kernel-builds/triage/tables.h"

#include <ctype.h>

#include "kernel-builds/triage/catalogues.h"
#include "kernel-builds/triage/rows.h"
#include "kernel-builds/triage/table-date.h"
#include "lib/base/text.h"

#define DIGITS "0123456789"
#define WORD_SEPARATORS "\t ,;|"

static const char *const id_headings[] = {"cve", "cveid", "cve id", "cve_id", "cve-id", NULL};

/* Words in the heading of the column that holds each kind's dates. */
static const char *const *const date_headings[FEED_KIND_COUNT] = {
    [FEED_DATES] = (const char *const[]){"releas", NULL},
    [FEED_EXPLOITED] = (const char *const[]){"added", NULL},
    [FEED_DISCLOSURES] = (const char *const[]){"disclos", "publi", "seen", NULL},
};

typedef struct Table {
    Feed *feed;
    Vector headings; /* the last line above the first row, in lower case */
    bool in_rows;
    bool is_bare_list; /* it is taken for exploited CVEs only because it holds nothing but ids */
} Table;

static void table_done(Table *table) {
    strings_done(&table->headings);
}

/* Where an id starts, even a mistyped one: "CVE" and two numbers, or one long one. */
static const char *find_id(const char *text) {
    for (; (text = strcasestr(text, "CVE")); text++) {
        const char *rest = text + strlen("CVE");
        size_t digits;

        while (*rest && !isalnum((unsigned char)*rest))
            rest++;
        digits = strspn(rest, DIGITS);
        for (rest += digits; *rest && !isalnum((unsigned char)*rest);)
            rest++;
        if (digits > strlen("YYYY") || (digits > 0 && (isdigit((unsigned char)*rest) || text[3] == '-')))
            return text;
    }
    return NULL;
}

static int add_ids(const char *cell, Vector *ids, Error *error) {
    for (const char *start = cell; (start = find_id(start)); start++) {
        _cleanup_free_ char *word = text_to_upper(xstrndup(start, strnlen(start, 40)));
        size_t length = cve_id_length(word);

        if (length == 0 || isalnum((unsigned char)word[length]))
            return error_set(error, -EINVAL, "\"%.40s\" is not a CVE id such as CVE-2026-31431", start);
        vector_push(ids, xstrndup(word, length));
    }
    return 0;
}

static bool is_date(const char *cell) {
    usec_t time;

    return table_date_parse(cell, &time) != -EINVAL;
}

static bool is_version(const char *cell) {
    KernelVersion version;

    return kernel_version_parse(cell, &version) == 0 && !is_date(cell);
}

static bool has_id(const char *cell) {
    return find_id(cell);
}

/* Whether a cell looks like an id without its "CVE-", or like a mistyped version. Such a line is refused as a bad row,
 * and not skipped as a title. */
static bool is_bad_key(const char *cell) {
    return isdigit((unsigned char)cell[cell[0] == 'v']) && !strchr(cell, ' ') && strpbrk(cell, ".-") && !is_date(cell);
}

static const char *find_cell(const Vector *cells, bool (*matches)(const char *cell)) {
    VECTOR_FOREACH(const char, cell, cells)
        if (matches(cell))
            return cell;
    return NULL;
}

static bool starts_with_version(const char *cell) {
    _cleanup_free_ char *word = xstrndup(cell, strcspn(cell, WORD_SEPARATORS));

    return is_version(word);
}

/* A # starts a comment only after the id or the version, and not where it numbers a ticket. */
static void drop_comment(Vector *cells) {
    bool has_key = false;

    VECTOR_FOREACH(char, cell, cells) {
        const char *key = has_key || starts_with_version(cell) ? cell : find_id(cell);

        for (char *mark = (char *)key; mark && (mark = strchr(mark, '#')); mark++) {
            if (mark == cell || !isblank((unsigned char)mark[-1]) || isdigit((unsigned char)mark[1]))
                continue;

            *mark = '\0';
            while (cells->count > cell_index + 1) {
                free(cells->items[cells->count - 1]);
                vector_remove_at(cells, cells->count - 1);
            }
            return;
        }
        has_key |= has_id(cell) || is_version(cell);
    }
}

/* A row of one cell has spaces between its columns, and may have some in a date at its end. */
static Vector split_words(char *text) {
    Vector words = {0};

    while (*(text += strspn(text, WORD_SEPARATORS))) {
        size_t length = is_date(text) ? strlen(text) : strcspn(text, WORD_SEPARATORS);

        vector_push(&words, xstrndup(text, length));
        text += length;
    }
    return words;
}

static Vector clean_cells(Vector *given) {
    Vector cells = {0};

    drop_comment(given);
    if (given->count == 1)
        return split_words(text_strip(given->items[0]));

    VECTOR_FOREACH(char, cell, given)
        strings_add(&cells, text_strip(cell));
    return cells;
}

static bool mentions_any(const char *heading, const char *const *words) {
    for (; *words; words++)
        if (strstr(heading, *words))
            return true;
    return false;
}

static const char *cell_under(const Table *table, const Vector *cells, const char *const *names) {
    VECTOR_FOREACH(const char, heading, &table->headings)
        if (heading_index < cells->count && name_lookup(names, heading) >= 0)
            return cells->items[heading_index];
    return "";
}

/* The cells whose headings name the date, or all but the key if none does. */
static Vector find_date_cells(const Table *table, const Vector *cells, const char *key) {
    Vector named = {0}, others = {0};

    VECTOR_FOREACH(const char, cell, cells) {
        if (cell == key)
            continue;

        vector_push(&others, cell);
        if (cell_index < table->headings.count &&
            mentions_any(table->headings.items[cell_index], date_headings[table->feed->kind]))
            vector_push(&named, cell);
    }

    vector_done(named.count > 0 ? &others : &named);
    return named.count > 0 ? named : others;
}

/* 0 where the row gives none. */
static int read_date(const Table *table, const Vector *cells, const char *key, usec_t *ret, Error *error) {
    _cleanup_vector_ Vector candidates = find_date_cells(table, cells, key);
    const char *date = find_cell(&candidates, is_date);

    if (date && table_date_parse(date, ret) < 0)
        return error_set(error, -EINVAL,
                         "in \"%.40s\" the day and the month could be either way round; write dates as 2026-04-30",
                         date);
    if (date)
        return 0;

    VECTOR_FOREACH(const char, cell, &candidates)
        if (strpbrk(cell, DIGITS))
            return error_set(error, -EINVAL, "\"%.40s\" is not a date such as 2026-04-30", cell);

    *ret = 0;
    return 0;
}

static int read_release(const Table *table, const Vector *cells, Error *error) {
    const char *name = find_cell(cells, is_version), *bad = find_cell(cells, is_bad_key);
    const Release *known;
    KernelVersion version;
    usec_t time;
    int r;

    if (!name || kernel_version_parse(name, &version) < 0)
        return error_set(error, -EINVAL, "\"%.40s\" is not a kernel version", text_or(bad, cells->items[0]));

    /* Tables also write an unknown date as 1970-01-01. */
    r = read_date(table, cells, name, &time, error);
    if (r < 0 || time == 0)
        return r;

    known = map_get(&table->feed->releases, FORMAT_VERSION(version));
    if (known && known->time_usec != time)
        return error_set(error, -EINVAL, "%s has another date above; a spreadsheet may have turned 6.10 into 6.1",
                         name);

    feed_add_release(table->feed, version, time, false);
    return 0;
}

/* If a heading names the column of ids, ids in other columns are only remarks. With no such heading, every id in a row
 * of a list of exploited CVEs counts. */
static int read_ids(const Table *table, const Vector *cells, Vector *ids, const char **ret_key, Error *error) {
    const char *headed = cell_under(table, cells, id_headings),
               *key = has_id(headed) ? headed : find_cell(cells, has_id);
    bool takes_all = table->feed->kind == FEED_EXPLOITED && key != headed;

    if (!key)
        return error_set(error, -EINVAL, "\"%.40s\" is not a CVE id such as CVE-2026-31431",
                         isempty(headed) ? (const char *)cells->items[0] : headed);

    VECTOR_FOREACH(const char, cell, cells) {
        int r;

        r = cell == key || takes_all ? add_ids(cell, ids, error) : 0;
        if (r < 0)
            return r;
    }

    *ret_key = key;
    return 0;
}

static int read_mentions(const Table *table, const Vector *cells, Error *error) {
    bool is_exploited = table->feed->kind == FEED_EXPLOITED;
    Product product = kev_product(cell_under(table, cells, (const char *const[]){"vendorproject", NULL}),
                                  cell_under(table, cells, (const char *const[]){"product", NULL}));
    _cleanup_strings_ Vector ids = {0};
    const char *key;
    usec_t time = 0;
    int r;

    r = read_ids(table, cells, &ids, &key, error);
    if (r < 0)
        return r;

    /* A CVE is exploited whether or not a date can be read beside it. */
    r = read_date(table, cells, key, &time, error);
    if (!is_exploited && (r < 0 || time == 0))
        return r;

    VECTOR_FOREACH(const char, id, &ids) {
        const Mention *known = map_get(&table->feed->mentions, id);

        if (!known || time < known->time_usec)
            feed_add_mention(table->feed, id, time)->product = product;
    }
    return 0;
}

/* Anything but an id, a bullet or a bracket. */
static bool is_remark(const char *cell) {
    if (has_id(cell))
        return strchr(cell, ' ') && strpbrk(cell, "abdfghijklmnopqrstuwxyz/");

    while (*cell && !isalnum((unsigned char)*cell))
        cell++;
    return *cell != '\0';
}

static void choose_kind(Table *table, const Vector *cells) {
    Feed *feed = table->feed;

    if (!find_cell(cells, has_id)) {
        feed->kind = FEED_DATES;
        return;
    }
    if (strings_contain(&table->headings, "dateadded") && strings_contain(&table->headings, "cveid")) {
        feed->kind = FEED_EXPLOITED;
        return;
    }

    VECTOR_FOREACH(const char, heading, &table->headings)
        if (mentions_any(heading, date_headings[FEED_DISCLOSURES]))
            feed->kind = FEED_DISCLOSURES;

    if (feed->kind == FEED_ANY) {
        feed->kind = FEED_EXPLOITED;
        table->is_bare_list = true;
    }
}

static int read_row(Vector *given, void *userdata, Error *error) {
    _cleanup_strings_ Vector cells = clean_cells(given);
    Table *table = userdata;

    if (cells.count == 0)
        return 0;

    /* Titles and headings. A title may name a version, as in "Linux 6.1 releases". */
    if (!table->in_rows && !find_cell(&cells, has_id) && !is_bad_key(cells.items[0]) &&
        !(find_cell(&cells, is_version) && find_cell(&cells, is_date))) {
        strings_done(&table->headings);
        VECTOR_FOREACH(char, cell, &cells)
            strings_add(&table->headings, text_to_lower(cell));
        return 0;
    }

    table->in_rows = true;
    if (table->feed->kind == FEED_ANY)
        choose_kind(table, &cells);
    if (table->is_bare_list && find_cell(&cells, is_remark))
        return error_set(error, -EINVAL,
                         "it holds more than ids, and no heading says what they are; say so with `--kind exploited` or "
                         "`--kind disclosures`, or give it to `refit triage` as --kev");

    if (table->feed->kind == FEED_DATES)
        return read_release(table, &cells, error);
    return read_mentions(table, &cells, error);
}

int table_read(Feed *feed, char *text, Error *error) {
    _cleanup_(table_done) Table table = {.feed = feed};
    int r;

    r = rows_read(text, read_row, &table, error);
    if (r < 0)
        return r;

    if (!table.in_rows)
        return error_set(error, -EINVAL, "it has no rows: no line holds a CVE id, or a kernel version and a date");
    if (feed_size(feed) == 0)
        return error_set(error, -EINVAL, "it is read as a feed of kind \"%s\", and none of its rows has a date",
                         feed_kind_names[feed->kind]);
    return 0;
}
