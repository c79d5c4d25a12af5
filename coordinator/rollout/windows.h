/* Maintenance windows, by the wall clock of their own time zones: "Mon-Fri 22:00-04:00 Europe/Berlin".
 * The days and the zone may be left out, for every day and UTC. A window belongs to the day on which it opens. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/vector.h"

#define WINDOWS_MAX 16
#define WINDOW_LENGTH_MAX 128

/* Checks them, and gives them as one text. */
int windows_join(const Vector *windows, char **ret, Error *error);

/* `now` itself if one is open, or if the text is "". */
usec_t windows_next_open(const char *text, usec_t now);
