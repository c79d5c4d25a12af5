#include "kernel-builds/triage/by-option.h"

#include "kernel-builds/triage/by-files.h"
#include "kernel-builds/triage/by-version.h"
#include "lib/base/text.h"

typedef struct Reward {
    char *option;
    Vector cves; /* their ids */
    uint64_t urgent;
} Reward;

static Vector list_gates(const Advisory *advisory, const Subject *subject) {
    Vector options = {0};

    VECTOR_FOREACH(const char, file, &advisory->files) {
        _cleanup_free_ char *gates = xstrdup(map_get(&subject->gates, file) ?: "");
        char *rest;

        for (const char *option = strtok_r(gates, " ", &rest); option; option = strtok_r(NULL, " ", &rest))
            if (!strings_contain(&options, option))
                strings_add(&options, option);
    }
    return options;
}

static void credit_options(Map *rewards, const Cve *cve, const Judgement *judgement, const Subject *subject) {
    _cleanup_(judgement_done) Judgement by_version = judge_by_version(cve->advisory, subject->version);
    _cleanup_strings_ Vector options = list_gates(cve->advisory, subject);

    VECTOR_FOREACH(const char, option, &options) {
        Reward *reward = map_get(rewards, option);

        if (by_version.verdict != VERDICT_AFFECTED || !is_left_out_without(cve->advisory, subject, option))
            continue;

        if (!reward) {
            reward = xmemdup(&(Reward){xstrdup(option)}, sizeof(Reward));
            map_put(rewards, reward->option, reward);
        }
        vector_push(&reward->cves, cve->id);
        reward->urgent += judgement->assessment.priority > PRIORITY_ROUTINE;
    }
}

static int compare_rewards(const void *a, const void *b) {
    const Reward *left = a, *right = b;

    return CMP(right->cves.count, left->cves.count)
               ?: CMP(right->urgent, left->urgent)
                  ?
                  : strcmp(left->option, right->option);
}

int rank_options(const Knowledge *knowledge, const Judgements *judgements, const Subject *subject, json_t **ret,
                 Error *error) {
    _cleanup_(map_done) Map rewards = {0};
    _cleanup_vector_ Vector ranked = {0};

    if (subject->gates.count == 0)
        return error_set(error, -EINVAL,
                         "ranking options takes the kernel's Makefiles: use a bundle or a build folder");

    VECTOR_FOREACH(const Cve, cve, &knowledge->cves)
        if (cve->advisory && !cve->advisory->defect && verdict_is_open(judgements->items[cve->index].verdict))
            credit_options(&rewards, cve, &judgements->items[cve->index], subject);

    ranked = map_values(&rewards);
    vector_sort(&ranked, compare_rewards);

    *ret = json_array();
    VECTOR_FOREACH(Reward, reward, &ranked) {
        json_array_append_new(
            *ret, JSON_OBJECT({"option", json_text(reward->option)}, {"open", json_count(reward->cves.count)},
                              {"urgent", json_count(reward->urgent)}, {"cves", json_texts(&reward->cves)}));
        vector_done(&reward->cves);
        free(reward->option);
        free(reward);
    }
    return 0;
}
