/* Windows editors and shells save text as UTF-16. */
#pragma once

#include "lib/base/buffer.h"

/* Turns text that starts with a UTF-16 byte order mark into UTF-8, and leaves anything else alone. */
void text_convert_utf16(Buffer *contents);
