#include "kernel-builds/triage/release-dates.h"

#include <ctype.h>

#include "common/text.h"

/* Tabs, commas, semicolons or spaces, with or without quotes: whatever a spreadsheet saved. */
#define SEPARATORS "\t ,;|\"'"

int release_dates_read(Feed *feed, char *text, Error *error) {
    unsigned number = 0;

    for (char *cursor = text, *line; number++, (line = text_next_line(&cursor));) {
        char *rest, *name = strtok_r(line, SEPARATORS, &rest), *date = name ? strtok_r(NULL, SEPARATORS, &rest) : NULL;
        KernelVersion version;
        usec_t time;

        /* Blank lines, comments, and the titles and headings above the first row. */
        if (!name || name[0] == '#' || (feed->releases.count == 0 && !isdigit((unsigned char)name[name[0] == 'v'])))
            continue;

        if (kernel_version_parse(name, &version) < 0)
            return error_set(error, -EBADMSG, "line %u: \"%.40s\" is not a kernel version", number, name);
        if (!date || parse_time(date, &time) < 0)
            return error_set(error, -EBADMSG, "line %u: \"%.40s\" is not a date such as 2026-04-30", number,
                             date ?: "");

        /* Tables write an unknown date as 1970-01-01. */
        if (time > 0)
            feed_add_release(feed, version, time, false);
    }
    return 0;
}
