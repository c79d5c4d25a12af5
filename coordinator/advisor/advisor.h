/* Holds the advisories and every kernel's verdicts, on a thread of its own.
 *
 * Jobs run on it in order, so one that is submitted after a feed has changed sees the
 * change, and nothing here needs a lock. */
#pragma once

#include "coordinator/model/fleet.h"
#include "kernel-builds/evidence/subject.h"
#include "kernel-builds/triage/feed.h"
#include "kernel-builds/triage/knowledge.h"
#include "kernel-builds/triage/verdict.h"
#include "lib/base/loop.h"

typedef struct Advisor Advisor;

/* Begins to load the fleet's stored feeds. */
Advisor *advisor_new(sd_event *event, const Fleet *fleet);

/* For the fleet's observer: passes on what operators enter, and which kernels there are. */
void advisor_note(Advisor *advisor, Change change, RecordKind kind, const void *record);

/* `run` is called on the advisor's thread, and then `done` on the loop. */
void advisor_submit(Advisor *advisor, Callback run, Callback done, void *job);

/* The digests of the kernels whose open CVEs are worth their diffs: those of the channels, and the last published. */
Vector advisor_list_current_kernels(const Fleet *fleet);

/* The rest is for `run`. */

/* Fails if there are no advisories, or a stored feed could not be loaded: less knowledge would read as fewer CVEs. */
int advisor_knowledge(Advisor *advisor, const Knowledge **ret, Error *error);

int advisor_read_subject(const char *kernel_digest, Subject *subject, Error *error);

/* They last until a feed, a note or the list of kernels changes. */
int advisor_judgements(Advisor *advisor, const char *kernel_digest, const Judgements **ret, Error *error);

/* As list_wanted_diffs() gives them, for the kernels with these digests. */
int advisor_list_wanted_diffs(Advisor *advisor, const Vector *kernel_digests, json_t **ret, Error *error);

/* NULL if there is none. */
const Feed *advisor_feed(const Advisor *advisor, const char *name);

/* Takes `feed`. NULL removes it. */
void advisor_set_feed(Advisor *advisor, const char *name, Feed *feed);
