#include "kernel-builds/evidence/functions.h"

#include <ctype.h>

#include "lib/base/text.h"

/* Reads "12" or "12-40", and returns what follows. */
static const char *read_range(const char *text, unsigned *ret_first, unsigned *ret_last) {
    char *end;

    *ret_first = *ret_last = (unsigned)strtoul(text, &end, 10);
    if (*end == '-')
        *ret_last = (unsigned)strtoul(end + 1, &end, 10);
    return end;
}

static bool has_code_within(const char *ranges, unsigned first, unsigned last) {
    while (isdigit((unsigned char)*ranges)) {
        unsigned from, to;

        ranges = read_range(ranges, &from, &to);
        if (from <= last && to >= first)
            return true;
        ranges += *ranges == ',';
    }
    return false;
}

/* `label` is the name and a colon. */
static void search_file(const char *file, const char *lines, const char *label, FunctionPlace *best) {
    const char *functions = strchrnul(lines, '\t');

    for (const char *found = functions; (found = strstr(found, label)); found++) {
        FunctionPlace place = {.file = file};

        if (!isblank((unsigned char)found[-1]))
            continue;

        read_range(found + strlen(label), &place.first_line, &place.last_line);
        place.state = has_code_within(lines, place.first_line, place.last_line) ? FUNCTION_BUILT : FUNCTION_LEFT_OUT;
        if (place.state > best->state)
            *best = place;
    }
}

FunctionPlace function_find(const Subject *subject, const char *file, const char *name) {
    _cleanup_free_ char *label = xasprintf("%s:", name);
    FunctionPlace best = {0};

    if (file)
        search_file(file, text_or(map_get(&subject->lines, file), ""), label, &best);
    for (size_t i = 0; !file && i < subject->lines.count && best.state != FUNCTION_BUILT; i++)
        search_file(subject->lines.entries[i].key, subject->lines.entries[i].value, label, &best);
    return best;
}

char *function_describe(const char *name, FunctionPlace place) {
    return xasprintf("%s() at %s:%u-%u", name, place.file, place.first_line, place.last_line);
}
