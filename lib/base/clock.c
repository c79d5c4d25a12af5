#include "lib/base/clock.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

#include "lib/base/text.h"

static usec_t now(clockid_t clock) {
    struct timespec time;

    clock_gettime(clock, &time);
    return (usec_t)time.tv_sec * USEC_PER_SEC + (usec_t)time.tv_nsec / 1000;
}

usec_t now_monotonic(void) {
    return now(CLOCK_MONOTONIC);
}

usec_t now_realtime(void) {
    return now(CLOCK_REALTIME);
}

void sleep_usec(usec_t duration) {
    struct timespec time = {
        .tv_sec = (time_t)(duration / USEC_PER_SEC),
        .tv_nsec = (long)(duration % USEC_PER_SEC * 1000),
    };

    nanosleep(&time, NULL);
}

usec_t backoff_usec(unsigned failures, usec_t ceiling) {
    usec_t half = MIN(USEC_PER_SEC << MIN(failures, 20), ceiling) / 2;

    return half + half * arc4random_uniform(1000) / 1000;
}

int parse_time(const char *text, usec_t *ret) {
    struct tm fields = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &fields);
    usec_t fraction = 0;
    time_t seconds, offset;
    int day;

    if (rest && *rest == 'T') {
        rest = strptime(rest, "T%H:%M:%S", &fields);
        if (rest && *rest == '.')
            for (usec_t scale = USEC_PER_SEC / 10; isdigit((unsigned char)*++rest); scale /= 10)
                fraction += scale * (usec_t)(*rest - '0');
        rest = rest ? strptime(rest, "%z", &fields) : NULL;
    }
    if (!rest || *rest != '\0')
        return -EINVAL;

    /* timegm() turns 30 February into a day in March. */
    day = fields.tm_mday;
    offset = fields.tm_gmtoff;
    seconds = timegm(&fields) - offset;
    if (seconds < 0 || fields.tm_mday != day)
        return -EINVAL;

    *ret = (usec_t)seconds * USEC_PER_SEC + fraction;
    return 0;
}

int parse_duration(const char *text, usec_t *ret) {
    static const Unit units[] = {
        {"ms", USEC_PER_MSEC},    {"s", USEC_PER_SEC},  {"sec", USEC_PER_SEC}, {"m", USEC_PER_MINUTE},
        {"min", USEC_PER_MINUTE}, {"h", USEC_PER_HOUR}, {"d", USEC_PER_DAY},   {0},
    };

    return parse_quantity(streq(text, "0") ? "0s" : text, units, ret);
}

int parse_time_or_ago(const char *text, usec_t now, usec_t *ret) {
    usec_t ago;

    if (parse_duration(text, &ago) < 0 || ago >= now)
        return parse_time(text, ret);

    *ret = now - ago;
    return 0;
}

const char *format_time(char text[TIME_TEXT_SIZE], usec_t time) {
    time_t seconds = (time_t)(time / USEC_PER_SEC);
    unsigned milliseconds = time % USEC_PER_SEC / USEC_PER_MSEC;
    struct tm fields;
    size_t length = strftime(text, TIME_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &fields));

    if (milliseconds > 0)
        snprintf(text + length, TIME_TEXT_SIZE - length, ".%03uZ", milliseconds);
    else
        snprintf(text + length, TIME_TEXT_SIZE - length, "Z");
    return text;
}

const char *format_duration(char text[TIME_TEXT_SIZE], usec_t duration) {
    uint64_t seconds = duration / USEC_PER_SEC, minutes = seconds / 60, hours = minutes / 60;

    if (minutes == 0)
        snprintf(text, TIME_TEXT_SIZE, "%.*fs", duration % USEC_PER_SEC ? 1 : 0, (double)duration / USEC_PER_SEC);
    else if (hours == 0)
        snprintf(text, TIME_TEXT_SIZE, "%" PRIu64 "m %02" PRIu64 "s", minutes, seconds % 60);
    else if (hours < 24)
        snprintf(text, TIME_TEXT_SIZE, "%" PRIu64 "h %02" PRIu64 "m", hours, minutes % 60);
    else
        snprintf(text, TIME_TEXT_SIZE, "%" PRIu64 "d %" PRIu64 "h", hours / 24, hours % 24);
    return text;
}
