#include "kernel-builds/triage/judgement.h"

#include "lib/base/base.h"

void judgement_set(Judgement *judgement, Verdict verdict, char *reason) {
    free(judgement->reason);
    judgement->verdict = verdict;
    judgement->reason = reason;
}

void judgement_done(Judgement *judgement) {
    free(TAKE_PTR(judgement->reason));
}
