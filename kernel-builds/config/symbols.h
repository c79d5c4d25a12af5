/* The options that a source tree's Kconfig files define. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/map.h"

typedef struct Symbol {
    bool has_prompt;  /* a person can set it, and not only other options */
    Vector selectors; /* the names of the options that turn it onunder no further condition */
    char name[];      /* with its CONFIG_ */
} Symbol;

/* `tree` is every file of the source. The result is a map by name. */
int symbols_collect(const char *source, const Vector *tree, Map *ret, Error *error);
void symbols_done(Map *symbols);
