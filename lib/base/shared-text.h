/* One copy of a text that many records have, such as a kernel's digest. For one thread only.
 *
 * Equal texts have equal pointers. They are `const char *`, so that none can be given to free() by mistake. */
#pragma once

/* Each call is matched by one of shared_text_release(). "" costs nothing, and needs none. */
const char *shared_text(const char *text);

/* Takes NULL. */
void shared_text_release(const char *shared);

void shared_text_replace(const char **target, const char *text);
