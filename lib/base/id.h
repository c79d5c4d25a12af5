/* Random identifiers, in hexadecimal. */
#pragma once

#include <stdbool.h>

#define ID_LENGTH 16

typedef struct Id {
    char hex[ID_LENGTH + 1];
} Id;

Id id_random(void);
bool id_is_valid(const char *text);
