/* Rows for the tables of attributes. A member's C type decides how it is stored. Only model/ includes this. */
#pragma once

#include "coordinator/model/attribute.h"
#include "lib/base/digest.h"
#include "lib/secret/cost.h"

/* clang-format cannot lay out _Generic. */
/* clang-format off */
#define TEXT_TYPE(member) _Generic(&(member), \
    char **: ATTRIBUTE_TEXT,                  \
    const char **: ATTRIBUTE_SHARED_TEXT,     \
    char (*)[sizeof(Id)]: ATTRIBUTE_ID)
#define NUMBER_TYPE(member) _Generic(&(member), \
    uint64_t *: ATTRIBUTE_NUMBER,               \
    uint32_t *: ATTRIBUTE_SMALL_NUMBER)
/* clang-format on */

#define TEXT_AS(column, record, member) \
    { .name = (column), .type = TEXT_TYPE(((record *)NULL)->member), .offset = offsetof(record, member) }
#define NUMBER_AS(column, record, member) \
    { .name = (column), .type = NUMBER_TYPE(((record *)NULL)->member), .offset = offsetof(record, member) }
#define FLAG_AS(column, record, member) \
    { .name = (column), .type = ATTRIBUTE_FLAG, .offset = offsetof(record, member) }
#define ENUM_AS(column, record, member, values) \
    { .name = (column), .type = ATTRIBUTE_ENUM, .offset = offsetof(record, member), .names = (values) }

/* These name the column after the member. */
#define TEXT(record, member) TEXT_AS(#member, record, member)
#define NUMBER(record, member) NUMBER_AS(#member, record, member)
#define FLAG(record, member) FLAG_AS(#member, record, member)
#define ENUM(record, member, values) ENUM_AS(#member, record, member, values)

/* For a `const char *` that is on the heap all the same, so that callers can fill a record in with their own texts. */
#define HEAP_TEXT(record, member) \
    { .name = #member, .type = ATTRIBUTE_TEXT, .offset = offsetof(record, member) }

#define COST(record, member)                                          \
    NUMBER_AS(#member "_requests", record, member.of[COST_REQUESTS]), \
        NUMBER_AS(#member "_bytes", record, member.of[COST_BYTES]),   \
        NUMBER_AS(#member "_money", record, member.of[COST_MONEY])

#define MILESTONES(record)                                                                                        \
    NUMBER_AS("reached_50_usec", record, reached_usec[0]), NUMBER_AS("reached_95_usec", record, reached_usec[1]), \
        NUMBER_AS("reached_100_usec", record, reached_usec[2])

#define ROUNDS(record)                                                                                    \
    NUMBER_AS("keys_round", record, rounds.keys), NUMBER_AS("authority_round", record, rounds.authority), \
        NUMBER_AS("tokens_round", record, rounds.tokens), NUMBER_AS("coordinator_round", record, rounds.coordinator)
