#include "kernel-builds/triage/judgement.h"

#include "lib/base/base.h"

const char *const certainty_names[CERTAINTY_COUNT + 1] = {"likely", "confirmed", "doubtful"};
const char *const remedy_names[REMEDY_COUNT + 1] = {"update", "branch", "none"};

void judgement_set(Judgement *judgement, Verdict verdict, char *reason) {
    free(judgement->reason);
    judgement->verdict = verdict;
    judgement->reason = reason;
}

void judgement_done(Judgement *judgement) {
    free(TAKE_PTR(judgement->reason));
}
