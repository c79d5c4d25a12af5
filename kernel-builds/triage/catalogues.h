/* Reads the feeds that are one JSON document: CISA's KEV catalogue, a list of ids, and kernel.org's releases.json. */
#pragma once

#include "kernel-builds/triage/feed.h"

int catalogue_read(Feed *feed, const char *text, Error *error);

/* From the vendorProject and the product of an entry of the KEV catalogue. */
Product kev_product(const char *vendor, const char *product);
