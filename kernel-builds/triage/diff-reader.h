/* Patches, read into diffs. */
#pragma once

#include "kernel-builds/triage/diff.h"

/* Reads a patch, or several in a row, as git or quilt wrote them. Each goes into `diffs` under every commit that it
 * says it is, and under `commit` unless that is NULL. Gives how many named a commit. Changes `text`. */
int diffs_read(Map *diffs, char *text, const char *commit, Error *error);
