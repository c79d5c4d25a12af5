/* Random identifiers, in hexadecimal. */
#pragma once

#include <stdbool.h>

#define ID_LENGTH 16

typedef struct Id {
    char hex[ID_LENGTH + 1];
} Id;

Id id_random(void);
bool id_is_valid(const char *text);

/* For an id or a digest that somebody has typed in part. Fewer than six digits would match by chance. */
bool id_starts_with(const char *id, const char *digits);
