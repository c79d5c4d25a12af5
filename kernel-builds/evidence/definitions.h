/* Finds the functions in C source by the kernel's layout, with no parser: a definition starts in the first column, and
 * so does its closing brace. A source file and a diff are read by the same rule, so they agree on names. */
#pragma once

#include "lib/base/base.h"

#define IDENTIFIER_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

typedef struct Definition {
    char *name; /* for one that a macro makes, such as SYSCALL_DEFINE2(), the macro's */
    unsigned first_line, last_line;
} Definition;

typedef struct Definitions {
    Definition *items;
    size_t count;
} Definitions;

/* The function that a line starts to declare or to define, or NULL. */
char *definition_name(const char *line);

/* Changes `text`. */
Definitions definitions_find(char *text);
void definitions_done(Definitions *definitions);
