#include "kernel-builds/triage/wanted-diffs.h"

#include "kernel-builds/triage/fix-commits.h"
#include "lib/base/text.h"

/* A clone of mainline has no backport, so its set is the second choice. */
static json_t *describe_choices(const Vector *sets) {
    json_t *choices = json_array();

    VECTOR_FOREACH(const char, set, sets) {
        _cleanup_strings_ Vector commits = list_split(set);

        if (set_index == 0 || set_index == sets->count - 1)
            json_array_append_new(choices, json_texts(&commits));
    }
    return choices;
}

void list_wanted_diffs(const Knowledge *knowledge, const Judgements *judgements, json_t *wanted) {
    VECTOR_FOREACH(const Cve, cve, &knowledge->cves) {
        _cleanup_vector_ Vector diffs = {0};
        _cleanup_strings_ Vector sets = {0};

        if (!cve->advisory || !verdict_is_open(judgements->items[cve->index].verdict))
            continue;

        diffs = fix_diffs(knowledge, cve->advisory, judgements->version);
        sets = fix_commit_sets(cve->advisory, judgements->version);
        if (diffs.count == 0 && sets.count > 0)
            json_object_set_new(wanted, cve->id, describe_choices(&sets));
    }
}
