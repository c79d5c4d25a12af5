#include "kernel-builds/triage/by-option.h"

#include "kernel-builds/config/fragments.h"
#include "kernel-builds/triage/by-files.h"
#include "kernel-builds/triage/by-version.h"
#include "lib/base/text.h"

typedef struct OptionTally {
    char *option;
    Vector cves; /* their ids */
    uint64_t urgent;
} OptionTally;

static Vector list_conditions(const Advisory *advisory, const Subject *subject) {
    Vector options = {0};

    VECTOR_FOREACH(const char, file, &advisory->files) {
        _cleanup_free_ char *conditions = xstrdup(text_or(map_get(&subject->conditions, file), ""));
        char *rest;

        for (const char *option = strtok_r(conditions, " ", &rest); option; option = strtok_r(NULL, " ", &rest))
            if (!strings_contain(&options, option) && !option_is_required(option))
                strings_add(&options, option);
    }
    return options;
}

static void count_for_options(Map *tallies, const Cve *cve, const Judgement *judgement, const Subject *subject) {
    _cleanup_(judgement_done) Judgement by_version = judge_by_version(cve->advisory, subject->version);
    _cleanup_strings_ Vector options = list_conditions(cve->advisory, subject);

    VECTOR_FOREACH(const char, option, &options) {
        OptionTally *tally = map_get(tallies, option);

        if (by_version.verdict != VERDICT_AFFECTED || !is_left_out_without(cve->advisory, subject, option))
            continue;

        if (!tally) {
            tally = xmemdup(&(OptionTally){.option = xstrdup(option)}, sizeof(OptionTally));
            map_put(tallies, tally->option, tally);
        }
        vector_push(&tally->cves, cve->id);
        tally->urgent += judgement->assessment.priority > PRIORITY_ROUTINE;
    }
}

static int compare_tallies(const void *a, const void *b) {
    const OptionTally *left = a, *right = b;

    if (left->cves.count != right->cves.count)
        return CMP(right->cves.count, left->cves.count);
    if (left->urgent != right->urgent)
        return CMP(right->urgent, left->urgent);
    return strcmp(left->option, right->option);
}

int rank_options(const Knowledge *knowledge, const Judgements *judgements, const Subject *subject, json_t **ret,
                 Error *error) {
    _cleanup_(map_done) Map tallies = {0};
    _cleanup_vector_ Vector ranked = {0};

    if (subject->conditions.count == 0)
        return error_set(error, -EINVAL,
                         "ranking options takes the kernel's Makefiles: use a bundle or a build folder");

    VECTOR_FOREACH(const Cve, cve, &knowledge->cves)
        if (cve->advisory && !cve->advisory->defect && verdict_is_open(judgements->items[cve->index].verdict))
            count_for_options(&tallies, cve, &judgements->items[cve->index], subject);

    ranked = map_values(&tallies);
    vector_sort(&ranked, compare_tallies);

    *ret = json_array();
    VECTOR_FOREACH(OptionTally, tally, &ranked) {
        json_array_append_new(*ret,
                              JSON_OBJECT({"option", json_text(tally->option)}, {"open", json_count(tally->cves.count)},
                                          {"urgent", json_count(tally->urgent)}, {"cves", json_texts(&tally->cves)}));
        vector_done(&tally->cves);
        free(tally->option);
        free(tally);
    }
    return 0;
}
