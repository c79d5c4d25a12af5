/* Reads a table of kernel releases: a version and a date on each line. */
#pragma once

#include "kernel-builds/triage/feed.h"

int release_dates_read(Feed *feed, char *text, Error *error);
