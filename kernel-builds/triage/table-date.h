/* Dates as people and spreadsheets write them. One with no zone is in UTC. */
#pragma once

#include "lib/base/clock.h"

/* -ENOTUNIQ for one such as 05/03/2026, whose day and month could be either way round. -EINVAL for what is no date. */
int table_date_parse(const char *text, usec_t *ret);
