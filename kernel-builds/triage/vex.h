/* People's decisions, read from an OpenVEX document. */
#pragma once

#include "kernel-builds/triage/verdict.h"

#define VEX_SIZE_MAX (64 * MIB)
#define VEX_DECISIONS_MAX 10000

/* A statement that Refit exports has one of these ids, so that it can tell its own verdicts from decisions:
 *     urn:refit:verdict:CVE:STATUS
 *     urn:refit:decision:CVE:STATUS:VERDICT:PRIORITY:EVIDENCE
 * One whose status no longer matches its id was edited by a person, and counts as theirs. */
#define VEX_VERDICT_ID "urn:refit:verdict:"
#define VEX_DECISION_ID "urn:refit:decision:"

extern const char *const vex_statuses[VERDICT_COUNT];

typedef struct VexImport {
    Map decisions; /* by CVE; they are made on the subject's evidence, and have no token */
    uint64_t unknown_cves, other_kernels, lapsed, overruled; /* the statements that were passed over, by cause */
} VexImport;

/* All or nothing. */
int vex_read(const char *path, const Knowledge *knowledge, const Subject *subject, VexImport *ret, Error *error);

/* Says what was passed over. */
void vex_add_warnings(const VexImport *import, json_t *warnings);

void vex_import_done(VexImport *import);
