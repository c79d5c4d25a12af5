/* What an image says about the commands that run in it. It is a JSON object in a file of the image, which the
 * coordinator writes and refit-init reads. */
#pragma once

#include "lib/base/base.h"

#define IMAGE_SETTINGS_NAME ".refit-image.json"
#define IMAGE_SETTINGS_SIZE_MAX (32 * KIB)

#define IMAGE_ENVIRONMENT "environment" /* an object */
#define IMAGE_USER "user"
#define IMAGE_FOLDER "folder"

/* Lists of words, which are shown and never run. */
#define IMAGE_ENTRYPOINT "entrypoint"
#define IMAGE_COMMAND "command"
