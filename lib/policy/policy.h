/* What a sandbox may reach, and how fast. The gateway, the coordinator and `refit policy check` all judge with this. */
#pragma once

#include "lib/base/schema.h"
#include "lib/policy/rule.h"

/* In its normal form, which is what is stored and sent. */
#define POLICY_SIZE_MAX (32 * KIB)
#define POLICIES_MAX 256

#define CONNECTIONS_DEFAULT 1024
#define CONNECTION_RATE_DEFAULT 200
#define QUERY_RATE_DEFAULT 500

typedef struct Rules {
    Rule *items;
    size_t count;
} Rules;

/* The rule that a gateway names when a guest looks up the host of its decoy credential. */
#define DECOY_RULE "it is the host of the sandbox's decoy credential"

typedef struct Policy {
    char name[NAME_LENGTH_MAX + 1]; /* may be "" */
    bool audits;
    Rules allow, deny;

    uint64_t bits_per_second; /* each way; 0 for no limit */
    uint64_t connections, connections_per_second, queries_per_second;
} Policy;

int policy_read(const Document *document, Policy *ret, Error *error);
int policy_read_file(const char *path, Policy *ret, Error *error);

/* The normal form, where "" is a policy with no rules. */
int policy_parse(const char *text, Policy *ret, Error *error);
json_t *policy_describe(const Policy *policy);

/* Allows nothing that either refuses, and has the lower of each limit. Fails if that is past a policy's size. */
int policy_meet(const Policy *a, const Policy *b, Policy *ret, Error *error);

/* The same from and to normal forms. One that comes out past a policy's limits allows nothing. */
char *policy_meet_texts(const char *name, const char *first, const char *second);

void policy_done(Policy *policy);

typedef enum Outcome {
    OUTCOME_DENIED,
    OUTCOME_ALLOWED,
    OUTCOME_AUDITED, /* let through only because the policy audits */
    OUTCOME_COUNT,
} Outcome;

extern const char *const outcome_names[OUTCOME_COUNT + 1];

typedef struct Ruling {
    Outcome outcome;
    const char *rule; /* the one that decided, or else why none did; it lasts as long as the policy */
} Ruling;

/* What is said where no rule decides. */
#define RULING_NO_RULE "no rule allows it"
#define RULING_NOT_PUBLIC "its address is not public, and no address rule allows it"

/* A refusal for a reason of the caller's, which an auditing policy lets through. */
Ruling policy_refuse(const Policy *policy, const char *reason);

/* With ANY_PORT: whether some port may be open. */
Ruling policy_judge_name(const Policy *policy, const char *name, uint16_t port);

/* Whether a rule allows it with the port's number, and not only as one of the web's. */
bool policy_names_port(const Policy *policy, const char *name, uint16_t port);

/* For an address that a guest dialled, `by_name` is NULL. For one that a name resolved to, it is the name's ruling.
 * `is_own` says that the address is the host's. */
Ruling policy_judge_address(const Policy *policy, const Ruling *by_name, const Ip *ip, bool is_own, uint16_t port);
