/* What a record's prose says about its bug: of which class it is, who can reach it, and which code it names. */
#pragma once

#include "kernel-builds/triage/advisory.h"

#define CODE_NAMES_MAX 100

/* In lower case, with one space for all that is not a letter, and one at each end. */
char *plain_words(const char *text);

/* `wanted` ends with NULL. */
bool has_any_word(const char *words, const char *const *wanted);

/* Either may be NULL. */
BugClass bug_classify(const char *title, const char *description);

/* Whether the title tells of a leak, a hang or the like, from which no corruption follows. */
bool title_is_harmless(const char *title);

/* From a CVSS vector, and the CNA's reasons for each of its values. Either may be NULL. */
Reach reach_classify(const char *vector, const char *scenarios);

/* The words that look like names of functions or options, each once. */
Vector list_code_names(const char *text);
