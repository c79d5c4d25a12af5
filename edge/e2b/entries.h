/* What a guest says of files, in E2B's words. These are pure, and what they read is hostile. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/json.h"

/* Of the extended attributes that hold a file's metadata, after "user.". */
#define METADATA_PREFIX "e2b."
#define METADATA_KEY_LENGTH_MAX 246

json_t *entry_translate(const json_t *entry);
json_t *entry_translate_written(const json_t *entry);

/* From a watch's lines to an array of events. */
json_t *changes_translate(const json_t *lines, bool with_entries);

/* Takes the whole lines out of `output`, and with `is_all` the rest too. NULL if one is not JSON, or there is too much.
 */
json_t *lines_take(Buffer *output, bool is_all);
