/* Reads the feeds that are one JSON document: CISA's KEV catalogue, and kernel.org's releases.json. */
#pragma once

#include "kernel-builds/triage/feed.h"

int catalogue_read(Feed *feed, const char *text, Error *error);
