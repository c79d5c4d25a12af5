/* Answers a sandbox's alarms as the configured rules say, with nobody there. */
#pragma once

#include "coordinator/model/fleet.h"

/* Each does all that those before it do. */
typedef enum Reaction {
    REACT_ALARM,
    REACT_INCIDENT,
    REACT_QUARANTINE,
    REACT_QUARANTINE_NODE,
} Reaction;

extern const char *const reaction_names[];

typedef struct AlarmRules {
    Reaction reactions[SANDBOX_ALARM_COUNT];
} AlarmRules;

/* `given` is the mapping at the document's "alarm_rules", or NULL. */
int alarm_rules_read(const Document *document, json_t *given, AlarmRules *ret, Error *error);

typedef struct Responder {
    Fleet *fleet;
    const AlarmRules *rules;
    Vector raised; /* the alarms' ids */
} Responder;

/* Is told of every change to the fleet. It acts only between them, in the same batch. */
void responder_note(Responder *responder, Change change, RecordKind kind, const void *record);
void responder_act(Responder *responder, usec_t now);
