/* Features of the kernel whose code is spread through files that are always compiled, and the words for them.
 *
 * A record that lists only such files looks built in. But where the feature's option is off, nothing can reach that
 * code. So this is for features that no other part of the kernel falls back on or shares code with. */
#pragma once

#include "kernel-builds/evidence/subject.h"
#include "kernel-builds/triage/advisory.h"

/* Of the features that the title names, the options of those that the rest of the text bears out, with commas between,
 * or NULL. It does not if it tells of what works without the feature. */
char *features_in_text(const char *title, const char *description);

typedef struct Feature {
    const char *option, *name;
    const char *const *title_words, *const *text_words;
    const char *const *exceptions; /* words for what works without the option; may be NULL */
} Feature;

/* A feature that the title names and that is off, or NULL. */
const Feature *title_names_absent_feature(const Advisory *advisory, const Subject *subject);
