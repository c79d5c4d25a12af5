/* What the commands that make an image share. */
#pragma once

#include "cli/command.h"

/* A folder for an image's files, which scratch_removep() removes. */
int image_make_scratch(char **ret, Error *error);

/* Imports a file, and says so. */
int image_upload(Invocation *invocation, const char *file, const char *name, const char *origin);
