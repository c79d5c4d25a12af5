#include "kernel-builds/triage/report.h"

json_t *json_version(KernelVersion version) {
    return kernel_version_is_set(version) ? json_text(FORMAT_VERSION(version)) : json_null();
}

static void warn(json_t *warnings, char *text) {
    JSON_FOREACH(known, warnings)
        if (strcmp(json_string_value(known), text) == 0) {
            free(text);
            return;
        }

    json_array_append_new(warnings, json_text(text));
    free(text);
}

void triage_add_warnings(const Knowledge *knowledge, const Judgements *judgements, json_t *warnings) {
    KernelVersion horizon = knowledge_horizon(knowledge, judgements->version);

    if (!knowledge->has_records)
        warn(warnings,
             xstrdup("There are no CNA records, only Debian's changelog. It names some fixes and no unfixed bug, "
                     "so what is really open is unknown."));

    if (!kernel_version_is_set(horizon))
        warn(warnings, xasprintf("The feed knows no fix on the branch of %s, so its verdicts may be out of date.",
                                 FORMAT_VERSION(judgements->version)));
    else if (kernel_version_compare(horizon, judgements->version) < 0)
        warn(warnings,
             xasprintf(
                 "The feed is older than this kernel: it ends at %s, and the kernel is %s. Newer CVEs are missing.",
                 FORMAT_VERSION(horizon), FORMAT_VERSION(judgements->version)));
}

/* The verdicts that the data at hand could not give to any CVE. */
static json_t *list_unknown(const Knowledge *knowledge, const Judgements *judgements) {
    unsigned unknown = judgements->has_files ? 0 : BIT(VERDICT_NOT_BUILT);
    json_t *list = json_array();

    if (!knowledge->has_records)
        unknown = BIT(VERDICT_REJECTED) | BIT(VERDICT_NEVER_AFFECTED) | BIT(VERDICT_NOT_BUILT) | BIT(VERDICT_AFFECTED);

    for (Verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        if (unknown & BIT(verdict))
            json_array_append_new(list, json_text(verdict_names[verdict]));
    return list;
}

json_t *triage_report(const Knowledge *knowledge, const Judgements *judgements, bool all) {
    json_t *summary = json_object(), *cves = json_array(), *warnings = json_array();
    uint64_t counts[VERDICT_COUNT] = {0};

    VECTOR_FOREACH(const Cve, cve, &knowledge->cves) {
        const Judgement *judgement = &judgements->items[cve->index];

        counts[judgement->verdict]++;
        if (all || verdict_is_open(judgement->verdict))
            json_array_append_new(
                cves, json_build("{ss ss so so so}", "id", cve->id, "verdict", verdict_names[judgement->verdict],
                                 "reason", json_text(judgement->reason), "fixed_in", json_version(judgement->fixed_in),
                                 "title", json_text(cve_title(cve))));
    }

    for (Verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        json_object_set_new(summary, verdict_names[verdict], json_count(counts[verdict]));
    triage_add_warnings(knowledge, judgements, warnings);

    return json_build("{s{so so} so so so so}", "kernel", "version", json_version(judgements->version), "digest",
                      json_text(judgements->digest.hex), "summary", summary, "unknown",
                      list_unknown(knowledge, judgements), "warnings", warnings, "cves", cves);
}
