/* The terms of a secret: where its value may be sent, and what using it costs. The coordinator checks and stores
 * them, and the broker enforces them. */
#pragma once

#include "lib/base/schema.h"

#define SECRETS_MAX 256
#define SANDBOX_SECRETS_MAX 8
#define SECRET_HOSTS_MAX 8
#define SECRET_VALUE_MIN 8
#define SECRET_VALUE_MAX 4096

/* In their normal form, which is what is stored and sent. */
#define TERMS_SIZE_MAX (16 * KIB)

/* How often a request's path may be percent-encoded. */
#define DECODINGS_MAX 3

#define LEASE_USEC_MAX (7 * USEC_PER_DAY)
#define TOKEN_USEC_MIN (5 * USEC_PER_SEC)
#define TOKEN_USEC_MAX (7 * USEC_PER_DAY)

typedef enum TokenKind {
    TOKENS_INPUT,
    TOKENS_OUTPUT,
    TOKENS_CACHE_WRITE,
    TOKENS_CACHE_READ,
    TOKEN_KIND_COUNT,
} TokenKind;

#define PRICE_UNSET UINT64_MAX

typedef struct Price {
    char *model;                            /* may end in "*" */
    uint64_t per_million[TOKEN_KIND_COUNT]; /* as COST_MONEY has it */
    uint64_t context_tokens, output_tokens; /* the most that it takes and gives */

    uint64_t long_context_tokens;     /* with more input than this, the next two apply; 0 if it was not given */
    uint64_t long_input, long_output; /* for a million tokens, or PRICE_UNSET */

    uint64_t web_search;        /* for each that the provider runs, or PRICE_UNSET */
    uint64_t tokens_per_second; /* the fastest that it writes; 0 if that was not given */
} Price;

typedef struct Terms {
    char *variable;
    char *header;          /* "" for only the usual ones */
    Vector hosts;          /* each NAME:PORT */
    Vector methods, paths; /* empty for any */
    usec_t token_usec;     /* 0 for as long as its task lives */
    bool is_free;
    Vector free_fields; /* of requests and of their usage, beside those that the broker knows */
    Price *prices;
    size_t price_count;
} Terms;

int terms_read(const Document *document, Terms *ret, Error *error);
int terms_parse(const char *text, Terms *ret, Error *error);
json_t *terms_describe(const Terms *terms);
void terms_done(Terms *terms);

/* The one that names the model most exactly, or NULL. */
const Price *terms_find_price(const Terms *terms, const char *model);

/* Whether a request's target lies under one of the paths, however its server may decode it. */
bool terms_allow_target(const Terms *terms, const char *target);

bool variable_is_valid(const char *name);

/* The error never quotes it. */
int secret_check_value(const char *value, Error *error);
