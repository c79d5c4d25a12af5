/* Undoes gzip a piece at a time, over zlib. libcurl would, but cannot stop partway, and a kilobyte can hold
 * a megabyte. */
#pragma once

#include <zlib.h>

#include "lib/base/buffer.h"

/* Zeroed, it is ready. */
typedef struct Inflater {
    z_stream stream;
    Buffer input;
    Buffer output; /* the caller empties it */
    bool is_midway, may_have_more;
} Inflater;

/* Only while it is idle. */
void inflater_feed(Inflater *inflater, const char *data, size_t size);
bool inflater_is_idle(const Inflater *inflater);

/* Fills `output` if that is empty. -EBADMSG if the input is damaged. */
int inflater_step(Inflater *inflater);

void inflater_done(Inflater *inflater);
