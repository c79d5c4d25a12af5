/* A Bloom filter of one word, over the pairs in a sandbox's labels and metadata. A search by label reads the marks of a
 * million sandboxes in a few milliseconds, and then looks only at those that may match. */
#pragma once

#include "lib/base/base.h"

/* `object` is compact JSON whose values are all texts, or "". One that has all the pairs of another has all its marks.
 */
uint64_t marks_of(const char *object);
