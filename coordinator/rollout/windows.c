#include "coordinator/rollout/windows.h"

#include <ctype.h>
#include <glib.h>

#include "lib/base/map.h"
#include "lib/base/text.h"

#define MINUTES_PER_DAY (24 * 60)
#define EVERY_DAY 0x7f
#define WEEKDAY_OF_EPOCH 3

/* Far enough for a weekly window that summer time leaps over once. */
#define SEARCH_USEC (15 * USEC_PER_DAY)

typedef struct Window {
    unsigned days;          /* a bit for each, from Monday */
    unsigned opens, closes; /* minutes into the day */
    GTimeZone *zone;
} Window;

static int parse_day(const char *text) {
    static const char *const names[] = {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};

    for (size_t day = 0; day < ELEMENTSOF(names); day++)
        if (strlen(text) >= 3 && strncasecmp(text, names[day], strlen(text)) == 0)
            return (int)day;
    return -EINVAL;
}

static int parse_days(char *text, unsigned *days) {
    for (char *last; (last = strsep(&text, ","));) {
        const char *first = strsep(&last, "-");
        int from, to;

        if (isempty(first) && !last)
            continue;

        from = parse_day(first);
        to = parse_day(text_or(last, first));
        if (from < 0 || to < 0)
            return -EINVAL;

        for (int day = from; day <= (to < from ? to + 7 : to); day++)
            *days |= BIT(day % 7);
    }
    return 0;
}

static int parse_minute(char *text, unsigned *ret) {
    const char *hours = strsep(&text, ":");
    uint64_t hour, minute;

    if (!text || strlen(text) != 2 || parse_uint(hours, &hour) < 0 || parse_uint(text, &minute) < 0 || hour > 24 ||
        minute >= (hour == 24 ? 1 : 60))
        return -EINVAL;

    *ret = (unsigned)(hour * 60 + minute) % MINUTES_PER_DAY;
    return 0;
}

/* Each is read from disk once. GLib would also take a path, or make a zone of any letters and a number. */
static GTimeZone *find_zone(const char *name) {
    static Map zones;
    GTimeZone *zone = map_get(&zones, name);

    if (zone || name[0] == '/' || strchr(name, '.') || (strpbrk(name, "0123456789") && !strchr(name, '/')))
        return zone;

    zone = g_time_zone_new_identifier(name);
    if (zone)
        map_put(&zones, g_time_zone_get_identifier(zone), zone);
    return zone;
}

static int window_parse(const char *text, Window *ret, Error *error) {
    _cleanup_free_ char *copy = xstrdup(text);
    char *rest, *word = strtok_r(copy, " ", &rest), *opens;
    Window window = {0};
    const char *zone;

    while (word && !isdigit((unsigned char)word[0]) && parse_days(word, &window.days) == 0)
        word = strtok_r(NULL, " ", &rest);

    opens = strsep(&word, "-");
    zone = text_or(strtok_r(NULL, " ", &rest), "UTC");
    if (!word || parse_minute(opens, &window.opens) < 0 || parse_minute(word, &window.closes) < 0 ||
        strtok_r(NULL, " ", &rest) || strchr(text, ';'))
        return error_set(error, -EINVAL, "\"%.130s\" is not a window such as \"Mon-Fri 22:00-04:00 Europe/Berlin\"",
                         text);

    if (window.days == 0)
        window.days = EVERY_DAY;
    window.zone = find_zone(zone);
    if (!window.zone)
        return error_set(error, -EINVAL, "there is no time zone \"%.64s\"; write one such as Europe/Berlin or UTC",
                         zone);

    *ret = window;
    return 0;
}

int windows_join(const Vector *windows, char **ret, Error *error) {
    if (windows->count > WINDOWS_MAX)
        return error_set(error, -EINVAL, "there may be at most %d windows", WINDOWS_MAX);

    VECTOR_FOREACH(const char, text, windows)
        if (window_parse(text, &(Window){0}, error) < 0)
            return -EINVAL;

    *ret = strings_join(windows, "; ");
    return 0;
}

static bool is_open(const Window *window, usec_t time) {
    int64_t second = (int64_t)(time / USEC_PER_SEC);
    int interval = g_time_zone_find_interval(window->zone, G_TIME_TYPE_UNIVERSAL, second);
    int64_t since_opening = (second + g_time_zone_get_offset(window->zone, interval)) / 60 - window->opens;
    unsigned length = window->closes > window->opens ? window->closes - window->opens
                                                     : window->closes + MINUTES_PER_DAY - window->opens;

    return since_opening % MINUTES_PER_DAY < length &&
           (window->days & BIT((since_opening / MINUTES_PER_DAY + WEEKDAY_OF_EPOCH) % 7));
}

/* Minute by minute, which needs no special case for the days on which clocks change. */
usec_t windows_next_open(const char *text, usec_t now) {
    _cleanup_free_ char *copy = xstrdup(text);
    usec_t next = isempty(text) ? now : now + SEARCH_USEC;

    for (char *cursor = copy, *part; next > now && (part = strsep(&cursor, ";"));) {
        Window window;

        if (window_parse(part, &window, NULL) < 0)
            continue;

        for (usec_t time = now; time < next; time += USEC_PER_MINUTE - time % USEC_PER_MINUTE)
            if (is_open(&window, time))
                next = time;
    }
    return next;
}
