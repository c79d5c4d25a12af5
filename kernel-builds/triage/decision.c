#include "kernel-builds/triage/decision.h"

const char *const verdict_names[VERDICT_COUNT + 1] = {
    [VERDICT_REJECTED] = "rejected", [VERDICT_NEVER_AFFECTED] = "never-affected",
    [VERDICT_FIXED] = "fixed",       [VERDICT_NOT_BUILT] = "not-built",
    [VERDICT_AFFECTED] = "affected", [VERDICT_REVIEW] = "review",
};

void decision_free(Decision *decision) {
    if (!decision)
        return;

    free(decision->id);
    free(decision->cve);
    free(decision->reason);
    free(decision->author);
    free(decision->token);
    free(decision);
}
