/* One line of a policy: a name, the names below one, or a range of addresses, with its ports. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/ip.h"

#define HOST_NAME_SIZE 254
#define ANY_PORT 0

typedef struct Rule {
    char *text;  /* in its normal form */
    char *label; /* "allow TEXT" or "deny TEXT" */
    char *name;  /* NULL for addresses; with a wildcard, what a name must end in */
    bool is_wildcard;
    IpRange range;
    uint16_t first_port, last_port; /* 0 if it names none */
} Rule;

/* The error says how to mend it. */
int rule_parse(const char *text, const char *verb, Rule *ret, Error *error);
void rule_done(Rule *rule);

/* `name` is normal. */
bool rule_has_name(const Rule *rule, const char *name);

/* Lower case with no final dot. False unless it is a host name in ASCII, which no address is. */
bool host_name_normalise(const char *text, size_t length, char ret[HOST_NAME_SIZE]);
