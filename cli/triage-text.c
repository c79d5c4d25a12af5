#include "cli/triage-text.h"

#include <stdio.h>

#include "cli/output.h"
#include "lib/base/text.h"

#define OPTIONS_SHOWN 25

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
    if (json_count_at(report, "dismissed_by_people") > 0)
        print_line("People dismissed %" PRIu64 " of the rest.", json_count_at(report, "dismissed_by_people"));
}

static void print_group(const char *heading, const json_t *cves) {
    if (json_array_size(cves) == 0)
        return;

    putchar('\n');
    print_line("%s (%zu)", heading, json_array_size(cves));
    print_table(cves, cve_columns);
}

static void print_upgrade(const json_t *upgrade) {
    _cleanup_free_ char *from = kernel_name(json_at(upgrade, "from")), *to = kernel_name(json_at(upgrade, "to"));

    putchar('\n');
    print_line("An upgrade from %s to %s closes %zu and opens %zu.", from, to,
               json_array_size(json_at(upgrade, "closes")), json_array_size(json_at(upgrade, "opens")));
    print_group("Closes", json_at(upgrade, "closes"));
    print_group("Opens", json_at(upgrade, "opens"));
}

static void print_options(const json_t *options) {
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

typedef struct Groups {
    json_t *fixable, *unfixed, *closed;
    KernelVersion newest_fix;
} Groups;

static void groups_done(Groups *groups) {
    json_decref(groups->fixable);
    json_decref(groups->unfixed);
    json_decref(groups->closed);
}

static Groups split_into_groups(const json_t *report) {
    Groups groups = {.fixable = json_array(), .unfixed = json_array(), .closed = json_array()};
    KernelVersion running = {0}, fix;

    kernel_version_parse(json_text_at(report, "kernel.version"), &running);
    JSON_FOREACH(cve, json_at(report, "cves"))
        if (name_lookup(verdict_names, json_text_at(cve, "verdict")) < VERDICT_AFFECTED)
            json_array_append(groups.closed, cve);
        else if (kernel_version_parse(json_text_at(cve, "fixed_in"), &fix) < 0 ||
                 kernel_version_compare(fix, running) <= 0)
            json_array_append(groups.unfixed, cve);
        else {
            json_array_append(groups.fixable, cve);
            if (kernel_version_compare(fix, groups.newest_fix) > 0)
                groups.newest_fix = fix;
        }
    return groups;
}

static void print_cves(const json_t *report) {
    _cleanup_(groups_done) Groups groups = split_into_groups(report);
    _cleanup_free_ char *heading = xasprintf("Fixed in %s: ship it", FORMAT_VERSION(groups.newest_fix));

    print_group(heading, groups.fixable);
    print_group("No fix on this branch yet", groups.unfixed);
    print_group("Closed", groups.closed);

    putchar('\n');
    if (json_array_size(groups.fixable) > 0)
        print_line("Next: `refit kernel build --version %s --key KEY` closes %zu. Then publish it and start a rollout.",
                   FORMAT_VERSION(groups.newest_fix), json_array_size(groups.fixable));
    else if (json_array_size(groups.unfixed) > 0)
        print_line("Next: read `refit cve show %s`. Then carry a patch (`refit kernel build --patch`), leave the code "
                   "out (`refit triage --by-option`) or record a verdict (`refit cve decide`).",
                   json_text_at(json_array_get(groups.unfixed, 0), "id"));
    else if (is_unknown(report, VERDICT_AFFECTED))
        puts("Next: `refit feed add cna`, or give its records with --feed. Until then, what is open is unknown.");
    else if (json_object_size(json_at(report, "unknown_priorities")) > 0)
        puts("Next: see to the warnings. No CVE that the feeds know is open on this kernel, but they may lack some.");
    else
        puts("Next: nothing. No CVE here is open on this kernel.");
}

void print_triage_text(const json_t *report, Listing listing) {
    bool has_upgrade = json_is_object(json_at(report, "upgrade")),
         has_options = json_is_array(json_at(report, "options"));

    print_funnel(report);
    if (has_upgrade)
        print_upgrade(json_at(report, "upgrade"));
    if (has_options)
        print_options(json_at(report, "options"));
    if (!has_upgrade && !has_options && listing != LIST_NONE)
        print_cves(report);
}
