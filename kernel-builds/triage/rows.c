#include "kernel-builds/triage/rows.h"

#include <csv.h>
#include <ctype.h>

#include "lib/base/text.h"

#define DELIMITERS "\t;|,"
#define CELLS_MAX 100000

typedef struct Splitter {
    struct csv_parser parser;
    Vector cells;
    bool has_words;
    unsigned line, first_line; /* the second is 0 between rows */

    RowHandler on_row;
    void *userdata;
    int result;
    Error *error;
} Splitter;

static void splitter_done(Splitter *splitter) {
    csv_free(&splitter->parser);
    strings_done(&splitter->cells);
}

/* The one that most lines have. A comma loses a tie, since it is also found within cells. */
static unsigned char choose_delimiter(const char *text) {
    unsigned char best = ',';
    size_t most = 0;

    for (const char *delimiter = DELIMITERS; *delimiter; delimiter++) {
        size_t lines = 0;

        for (const char *rest = text; (rest = strchr(rest, *delimiter)); rest = strchrnul(rest, '\n'))
            lines++;
        if (lines > most) {
            most = lines;
            best = (unsigned char)*delimiter;
        }
    }
    return best;
}

static void on_cell(void *data, size_t size, void *userdata) {
    Splitter *splitter = userdata;
    const char *cell = size > 0 ? data : "";

    if (splitter->cells.count == CELLS_MAX) {
        splitter->result = error_set(splitter->error, -EINVAL, "it has more than the limit of %d cells", CELLS_MAX);
        return;
    }

    vector_push(&splitter->cells, xstrndup(cell, size));
    for (size_t i = 0; i < size; i++)
        splitter->has_words |= isalnum((unsigned char)cell[i]) != 0;
}

static void on_row_end(int terminator, void *userdata) {
    Splitter *splitter = userdata;

    if (splitter->result >= 0 && splitter->has_words)
        splitter->result = splitter->on_row(&splitter->cells, splitter->userdata, splitter->error);

    strings_done(&splitter->cells);
    splitter->has_words = false;
    if (splitter->result >= 0)
        splitter->first_line = 0;
}

/* A row may start with a ticket's number, as in "#123,CVE-2026-31431". 1 for a comment. */
static int check_comment(const char *line, unsigned char delimiter, Error *error) {
    const char *rest = startswith(line + strspn(line, " \t"), "#"), *cells;

    if (!rest || isdigit((unsigned char)rest[0]) || rest[0] == (char)delimiter)
        return 0;
    if (rest[0] == ' ' || rest[0] == '#' || strncasecmp(rest, "CVE-", strlen("CVE-")) == 0)
        return 1;

    cells = strpbrk(rest, DELIMITERS " ");
    if (cells && strcasestr(cells, "CVE-"))
        return error_set(error, -EINVAL, "it could be a comment or a row; put a space after its #, or remove that");
    return 1;
}

static void take_line(Splitter *splitter, const char *line) {
    splitter->line++;
    if (splitter->first_line == 0) {
        splitter->result = check_comment(line, csv_get_delim(&splitter->parser), splitter->error);
        if (splitter->result > 0)
            return;
        splitter->first_line = splitter->line;
    }

    csv_parse(&splitter->parser, line, strlen(line), on_cell, on_row_end, splitter);
    csv_parse(&splitter->parser, "\n", 1, on_cell, on_row_end, splitter);
}

int rows_read(char *text, RowHandler on_row, void *userdata, Error *error) {
    _cleanup_(splitter_done) Splitter splitter = {.on_row = on_row, .userdata = userdata, .error = error};

    csv_init(&splitter.parser, CSV_REPALL_NL);
    csv_set_delim(&splitter.parser, choose_delimiter(text));
    csv_set_blk_size(&splitter.parser, MIB);

    for (char *cursor = text, *line; splitter.result >= 0 && (line = text_next_line(&cursor));)
        take_line(&splitter, line);

    if (splitter.result >= 0 && splitter.first_line > 0)
        splitter.result = error_set(error, -EINVAL, "a quote is opened and never closed");
    if (splitter.result < 0)
        return error_prefix(error, splitter.result, "line %u",
                            splitter.first_line > 0 ? splitter.first_line : splitter.line);
    return 0;
}
