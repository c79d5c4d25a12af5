/* CVE ids and commit ids, as feeds, changelogs and patches write them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "lib/base/error.h"

#define CVE_ID_SIZE 24
#define COMMIT_LENGTH 40
#define SHORT_COMMIT_LENGTH 12 /* the least that the kernel's rules let a message quote */

/* The length of the id that `text` starts with, or 0. */
size_t cve_id_length(const char *text);

/* Takes an id in any letter case. */
int cve_id_parse(const char *text, char ret[CVE_ID_SIZE], Error *error);

/* Whether `text` starts with a whole commit id. */
bool starts_with_commit(const char *text);
