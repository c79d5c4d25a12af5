/* Whether a function became code in a build, from the lines that its bundle records. */
#pragma once

#include "kernel-builds/evidence/subject.h"

/* From the least alarming to the most. */
typedef enum FunctionState {
    FUNCTION_NOT_FOUND, /* in no compiled file, or the bundle records no lines */
    FUNCTION_LEFT_OUT,
    FUNCTION_BUILT,
} FunctionState;

typedef struct FunctionPlace {
    FunctionState state;
    const char *file;
    unsigned first_line, last_line;
} FunctionPlace;

/* With no `file`, it looks in all. A name may have several definitions, and is built if any of them is. */
FunctionPlace function_find(const Subject *subject, const char *file, const char *name);

/* "unix_gc() at net/unix/garbage.c:210-340" */
char *function_describe(const char *name, FunctionPlace place);
