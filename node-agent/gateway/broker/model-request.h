/* What a request to a model asks for, as far as that bears on its cost. This is pure, and what it reads is hostile.
 *
 * Providers keep adding fields that cost money, so all that passes is listed. A setting, a kind of input or a tool
 * that is not listed is refused. A field inside a message or a tool that is not listed may name stored input, so it
 * counts as filling the context. */
#pragma once

#include "lib/secret/secret.h"
#include "node-agent/gateway/broker/endpoints.h"

#define FALLBACKS_MAX 8

/* A model that may answer. */
typedef struct Attempt {
    char model[256];
    uint64_t output_tokens; /* 0 if the request sets no limit */
} Attempt;

typedef struct ModelRequest {
    Attempt first, fallbacks[FALLBACKS_MAX];
    size_t fallback_count;
    bool has_default_fallbacks; /* the provider chooses them */

    uint64_t choices;
    uint64_t thinking_tokens; /* of its output; 0 if it sets no such limit */
    uint64_t searches;        /* of the web, that the provider may run */
    bool is_streamed;
    uint64_t builtin_tools; /* the client runs them, but the provider adds their descriptions */
    bool has_tools;
    bool fills_context; /* not all of its input is in its body */
    bool may_change;    /* and that part may differ each time it is read, as what a URL names may */
    bool may_compact;   /* the provider may summarise the input first */
    bool has_long_lived_cache, is_regional;
} ModelRequest;

/* -ENOTSUP, saying why, if no bound can be set on its cost. */
int model_request_read(Style style, const Terms *terms, const char *body, size_t size, ModelRequest *ret, Error *error);
