/* Time in microseconds. Deadlines use the monotonic clock; records use the real one, where 0 is "unknown". */
#pragma once

#include "lib/base/base.h"

typedef uint64_t usec_t;

#define USEC_PER_MSEC UINT64_C(1000)
#define USEC_PER_SEC (1000 * USEC_PER_MSEC)
#define USEC_PER_MINUTE (60 * USEC_PER_SEC)
#define USEC_PER_HOUR (60 * USEC_PER_MINUTE)
#define USEC_PER_DAY (24 * USEC_PER_HOUR)

usec_t now_monotonic(void);
usec_t now_realtime(void);
void sleep_usec(usec_t duration);

/* How long to wait after this many earlier failures: it doubles from a second up to `ceiling`, and half of it
 * is random, so that those who failed together do not retry together. */
usec_t backoff_usec(unsigned failures, usec_t ceiling);

/* RFC 3339, or a plain date. */
int parse_time(const char *text, usec_t *ret);

/* "0", "500ms", "30s", "5 min", "72h", "7d". */
int parse_duration(const char *text, usec_t *ret);

/* As parse_time(), or a duration that long before `now`. */
int parse_time_or_ago(const char *text, usec_t now, usec_t *ret);

#define TIME_TEXT_SIZE 48

/* RFC 3339 in UTC, with milliseconds where there are any. */
const char *format_time(char text[TIME_TEXT_SIZE], usec_t time);
#define FORMAT_TIME(time) format_time((char[TIME_TEXT_SIZE]){0}, (time))

/* The two largest units: "4.2s", "3m 05s", "12d 7h". */
const char *format_duration(char text[TIME_TEXT_SIZE], usec_t duration);
#define FORMAT_DURATION(duration) format_duration((char[TIME_TEXT_SIZE]){0}, (duration))
