#include "cli/triage-text.h"

#include <stdio.h>

#include "cli/figures.h"
#include "cli/output.h"
#include "lib/base/text.h"

#define OPTIONS_SHOWN 25

/* Without the evidence, a row fits on a line. */
static const Column brief_columns[] = {
    {"CVE", "id"},
    {"PRIORITY", "priority"},
    {"BUILT IN", "built_in"},
    {"REACH", "reach"},
    {"FIXED IN", "remedy_release"},
    {"TITLE", "title", SHOW_BRIEF},
    {0},
};

static const Column cve_columns[] = {
    {"CVE", "id"},
    {"PRIORITY", "priority"},
    {"VERDICT", "verdict"},
    {"FIXED IN", "fixed_in"},
    {"TITLE", "title", SHOW_BRIEF},
    {"EVIDENCE", "reason"},
    {0},
};

static bool is_unknown(const json_t *report, Verdict verdict) {
    JSON_FOREACH(name, json_at(report, "unknown"))
        if (streq(text_or(json_string_value(name), ""), verdict_names[verdict]))
            return true;
    return false;
}

static char *kernel_name(const json_t *kernel) {
    const char *version = json_text_at(kernel, "version"), *digest = json_text_at(kernel, "digest");

    return isempty(digest) ? xstrdup(version) : xasprintf("%s (" DIGEST_SHORT ")", version, digest);
}

static void print_open_counts(const json_t *report) {
    _cleanup_strings_ Vector parts = {0};
    _cleanup_free_ char *line = NULL;

    for (int priority = PRIORITY_COUNT - 1; priority >= 0; priority--) {
        const char *name = priority_names[priority];
        uint64_t count = json_count_at(json_at(report, "open_by_priority"), name);
        bool is_known = !json_at(json_at(report, "unknown_priorities"), name);

        if (count == 0 && !is_known)
            vector_push(&parts, xasprintf("%s unknown", name));
        else
            vector_push(&parts, xasprintf("%s%" PRIu64 " %s", is_known ? "" : "at least ", count, name));
    }

    line = strings_join(&parts, ", ");
    print_line("Open: %s.", line);
}

static void print_funnel(const json_t *report) {
    static const char *const meanings[VERDICT_COUNT] = {
        [VERDICT_REJECTED] = "the CNA withdrew them",
        [VERDICT_NEVER_AFFECTED] = "this version never had the bug",
        [VERDICT_FIXED] = "this kernel has the fix",
        [VERDICT_NOT_BUILT] = "its configuration leaves the code out",
        [VERDICT_AFFECTED] = "open: the bug's code is in this kernel",
        [VERDICT_REVIEW] = "open: the evidence does not decide",
    };
    _cleanup_free_ char *name = kernel_name(json_at(report, "kernel"));
    const json_t *summary = json_at(report, "summary");
    const char *since = json_text_at(report, "since");
    uint64_t total = 0;

    for (Verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        total += json_count_at(summary, verdict_names[verdict]);
    print_line("Linux %s against %" PRIu64 " %s%s%.10s:", name, total, plural(total, "CVE", "CVEs"),
               isempty(since) ? "" : " new since ", since);

    for (Verdict verdict = 0; verdict < VERDICT_COUNT; verdict++) {
        uint64_t count = json_count_at(summary, verdict_names[verdict]);
        _cleanup_free_ char *text = xasprintf("%" PRIu64, count);

        print_line("  %7s  %-14s  %s", count == 0 && is_unknown(report, verdict) ? "unknown" : text,
                   verdict_names[verdict], meanings[verdict]);
    }

    print_open_counts(report);
    print_remedy_counts("Of those known", json_at(report, "open_by_remedy"));
    if (json_time_at(report, "records_as_of") > 0)
        print_line("The records are of %.10s.", json_text_at(report, "records_as_of"));
    if (json_count_at(report, "dismissed_by_people") > 0)
        print_line("People dismissed %" PRIu64 " of the rest.", json_count_at(report, "dismissed_by_people"));
}

static void print_group(const char *heading, const json_t *cves, const Column *columns) {
    if (json_array_size(cves) == 0)
        return;

    putchar('\n');
    print_line("%s (%zu)", heading, json_array_size(cves));
    print_table(cves, columns);
}

static void print_upgrade(const json_t *upgrade) {
    _cleanup_free_ char *from = kernel_name(json_at(upgrade, "from")), *to = kernel_name(json_at(upgrade, "to"));

    putchar('\n');
    print_line("An upgrade from %s to %s closes %zu and opens %zu.", from, to,
               json_array_size(json_at(upgrade, "closes")), json_array_size(json_at(upgrade, "opens")));
    print_group("Closes", json_at(upgrade, "closes"), cve_columns);
    print_group("Opens", json_at(upgrade, "opens"), cve_columns);
}

void print_options(const json_t *options) {
    static const Column columns[] = {{"OPTION", "option"}, {"WOULD DISMISS", "open"}, {"NOT ROUTINE", "urgent"}, {0}};
    _cleanup_json_ json_t *shown = json_array();

    JSON_FOREACH(option, options)
        if (option_index < OPTIONS_SHOWN)
            json_array_append(shown, option);

    putchar('\n');
    if (json_array_size(options) == 0) {
        puts("No single option would dismiss an open CVE.");
        return;
    }

    print_table(shown, columns);
    if (json_array_size(options) > OPTIONS_SHOWN)
        print_line("and %zu more, which --json lists.", json_array_size(options) - OPTIONS_SHOWN);
    puts("\nNext: drop one that your sandboxes do not need, with `refit kernel build --disable OPTION`.");
}

/* With no remedy, the closed ones. */
static json_t *pick_by_remedy(const json_t *report, const char *remedy) {
    json_t *picked = json_array();

    JSON_FOREACH(cve, json_at(report, "cves"))
        if (streq(json_text_at(cve, "remedy"), remedy))
            json_array_append(picked, cve);
    return picked;
}

static KernelVersion find_newest_fix(const json_t *cves) {
    KernelVersion newest = {0}, fix;

    JSON_FOREACH(cve, cves)
        if (kernel_version_parse(json_text_at(cve, "remedy_release"), &fix) == 0 &&
            kernel_version_compare(fix, newest) > 0)
            newest = fix;
    return newest;
}

static void print_cves(const json_t *report, const ReportRequest *request) {
    _cleanup_json_ json_t *update = pick_by_remedy(report, "update"), *branch = pick_by_remedy(report, "branch");
    _cleanup_json_ json_t *none = pick_by_remedy(report, "none"), *closed = pick_by_remedy(report, "");
    _cleanup_free_ char *heading = xasprintf("Fixed in %s: ship it", FORMAT_VERSION(find_newest_fix(update)));
    const Column *columns = request->listing == LIST_ALL || request->verdicts != 0 ? cve_columns : brief_columns;

    print_group(heading, update, columns);
    print_group("No fix on this branch yet, but a newer branch is free of it", branch, columns);
    print_group("No fix in any maintained release", none, columns);
    print_group("Closed", closed, cve_columns);

    putchar('\n');
    if (json_array_size(update) > 0)
        print_line("Next: `refit kernel build --version %s --key KEY` closes %zu. Then publish it and start a rollout.",
                   FORMAT_VERSION(find_newest_fix(update)), json_array_size(update));
    else if (json_array_size(branch) > 0)
        print_line("Next: `refit cve show %s` gives the evidence, and `refit kernel advise` compares the branches.",
                   json_text_at(json_array_get(branch, 0), "id"));
    else if (json_array_size(none) > 0)
        print_line("Next: read `refit cve show %s`. Then carry a patch (`refit kernel build --patch`), leave the code "
                   "out (`refit triage --by-option`) or record a verdict (`refit cve decide`).",
                   json_text_at(json_array_get(none, 0), "id"));
    else if (request->verdicts != 0 || request->priorities != 0 || request->remedies != 0)
        puts("No open CVE matches the filters.");
    else if (is_unknown(report, VERDICT_AFFECTED))
        puts("Next: `refit feed add cna`, or give its records with --feed. Until then, what is open is unknown.");
    else if (json_object_size(json_at(report, "unknown_priorities")) > 0)
        puts("Next: see to the warnings. No CVE that the feeds know is open on this kernel, but they may lack some.");
    else
        puts("Next: nothing. No CVE here is open on this kernel.");
}

void print_triage_text(const json_t *report, const ReportRequest *request) {
    bool has_upgrade = json_is_object(json_at(report, "upgrade")),
         has_options = json_is_array(json_at(report, "options"));

    print_funnel(report);
    if (has_upgrade)
        print_upgrade(json_at(report, "upgrade"));
    if (has_options)
        print_options(json_at(report, "options"));
    if (!has_upgrade && !has_options && request->listing != LIST_NONE)
        print_cves(report, request);
}
