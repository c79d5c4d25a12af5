/* Triage with no coordinator: the feeds and the kernel are named on the command line. */
#pragma once

#include "cli/command.h"
#include "kernel-builds/triage/report.h"
#include "kernel-builds/triage/vex.h"

/* clang-format off */
#define LOCAL_TRIAGE_OPTIONS                                                                                 \
    {"feed", "PATH|URL", "Use this feed, and no coordinator", .repeats = true},                              \
    {"kev", "FILE", "With --feed: the KEV catalogue, or your own list of exploited CVEs", .repeats = true},  \
    {"diffs", "SOURCE", "With --feed: fixes' diffs, from kernel.org, a git clone, patches or a URL"},        \
    {"vex", "FILE", "With --feed: take the decisions in this OpenVEX document"},                             \
    {"bundle", "FILE", "With --feed: judge this bundle"},                                                    \
    {"build-dir", "FOLDER", "With --feed: judge the kernel that was built here"},                            \
    {"version", "VERSION", "With --feed: judge this version"},                                               \
    {"compiled", "FILE", "With --version: the files that were compiled, a path a line"},                     \
    {"tree", "FILE", "With --version: every file of the source tree"}
/* clang-format on */

typedef struct LocalTriage {
    /* The caller sets these. */
    bool needs_closed_records; /* if not, they are read only far enough to close them */
    bool needs_options;
    const char *only_cve; /* no kernel is then needed, and only its diffs are fetched */

    Vector feeds;
    VexImport vex;
    Knowledge knowledge;
    Subject subject, other;         /* the second is that of --against */
    Judgements judgements, against; /* empty if there is no such kernel */
} LocalTriage;

/* Reads what the options name, and judges. */
int local_triage_run(Invocation *invocation, LocalTriage *triage);
void local_triage_done(LocalTriage *triage);

/* For a command that was given no --feed. */
int refuse_local_options(const Invocation *invocation);
