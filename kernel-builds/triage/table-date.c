#include "kernel-builds/triage/table-date.h"

#include <time.h>

#include "lib/base/text.h"

#define YEAR_FIRST 1970
#define YEAR_LAST 2200

static const char *const day_formats[] = {
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d/%m/%Y",  "%m/%d/%Y", "%d-%m-%Y",     "%m-%d-%Y",
    "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", "%a, %d %b %Y", "%a, %b %d, %Y",
};
static const char *const time_formats[] = {
    "", "T%T", "T%R", " %T", " %R", " %T %z", " %T UTC", " %T GMT", " %I:%M:%S %p", " %I:%M %p",
};

static int parse_as(const char *text, const char *day_format, const char *time_format, usec_t *ret) {
    struct tm fields = {0};
    const char *rest = strptime(text, day_format, &fields);
    int year = fields.tm_year + 1900, day = fields.tm_mday;
    time_t seconds, offset;

    if (rest)
        rest = strptime(rest, time_format, &fields);
    if (!rest || *rest != '\0' || year < YEAR_FIRST || year > YEAR_LAST)
        return -EINVAL;

    /* timegm() turns 30 February into a day in March. */
    offset = fields.tm_gmtoff;
    seconds = timegm(&fields) - offset;
    if (seconds < 0 || fields.tm_mday != day)
        return -EINVAL;

    *ret = (usec_t)seconds * USEC_PER_SEC;
    return 0;
}

int table_date_parse(const char *text, usec_t *ret) {
    bool is_found = false;
    usec_t found = 0, time;

    /* parse_time() would take the 03 of 03-05-26 for a year. */
    if (strspn(text, "0123456789") == strlen("YYYY") && parse_time(text, ret) == 0)
        return 0;

    ARRAY_FOREACH(day_format, day_formats, ELEMENTSOF(day_formats))
        ARRAY_FOREACH(time_format, time_formats, ELEMENTSOF(time_formats)) {
            if (parse_as(text, *day_format, *time_format, &time) < 0)
                continue;
            if (is_found && time != found)
                return -ENOTUNIQ;

            is_found = true;
            found = time;
        }
    if (!is_found)
        return -EINVAL;

    *ret = found;
    return 0;
}
