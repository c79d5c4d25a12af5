#include "coordinator/edges/passes.h"

#include "coordinator/fleet/sandboxes.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"

#define REFERRAL_USEC USEC_PER_MINUTE

/* Anyone can send a wrong proof, so the keys that are tried for those have a rate: for a sandbox, and in all. */
#define WRONG_TRIES_PER_SECOND 100
#define ALL_WRONG_TRIES_PER_SECOND 4000

static const char *const prefixes[] = {
    [TICKET_REFERRAL] = "refit-referral.",
    [TICKET_SANDBOX_KEY] = "refit-sandbox-key.",
    [TICKET_PORT_KEY] = "refit-port-key.",
};

static char *sign(const Edges *edges, TicketPurpose purpose, const char *grantor, const char *sandbox,
                  const char *task) {
    TicketClaims claims = TICKET_CLAIMS__INIT;
    _cleanup_buffer_ Buffer ticket = {0};
    _cleanup_(text_wipep) char *text = NULL;

    claims.grantor = (char *)grantor;
    claims.sandbox = (char *)sandbox;
    claims.task = (char *)text_or(task, "");
    claims.expires_usec = task ? now_realtime() + REFERRAL_USEC : 0;
    ticket = ticket_sign(&edges->keys->tickets, purpose, &claims);
    text = base64url_encode(ticket.data, ticket.size);
    return xasprintf("%s%s", prefixes[purpose], text);
}

int pass_make(const Edges *edges, const Caller *caller, const Sandbox *sandbox, TicketPurpose purpose, const char *task,
              char **ret, Error *error) {
    int r;

    r = sandbox_check_caller(caller, sandbox, error);
    if (r < 0)
        return r;

    if (task && !id_is_valid(task))
        return argument_error(error, "task", "must be 16 hexadecimal digits");

    *ret = sign(edges, purpose, caller->token_hash.hex, sandbox->id, task);
    return 0;
}

static TicketClaims *open_pass(const Edges *edges, TicketPurpose purpose, const char *text) {
    const char *rest = startswith(text, prefixes[purpose]);
    _cleanup_buffer_ Buffer ticket = {0};

    if (!rest || base64url_decode(rest, &ticket) < 0)
        return NULL;
    return ticket_open(edges->keys->tickets.public, purpose, message_bytes(&ticket));
}

bool pass_is_referral(const char *text) {
    return startswith(text, prefixes[TICKET_REFERRAL]);
}

static bool may_work_in(const Token *token, const Sandbox *sandbox) {
    if (token->role == ROLE_RUNNER)
        return streq(token_owner(token), sandbox_owner(sandbox));
    return token->role == ROLE_OPERATOR || token->role == ROLE_ADMIN;
}

/* A proof does not say whose key it is of. But a key is the same each time it is made, so each can be tried. */
static const Token *find_prover(const Edges *edges, const Sandbox *sandbox, const KeyProof *proof, uint64_t *tries) {
    MAP_FOREACH(const Token, token, &edges->fleet->tokens) {
        _cleanup_(text_wipep) char *key = NULL, *text = NULL;

        if (!may_work_in(token, sandbox))
            continue;

        ++*tries;
        key = sign(edges, TICKET_SANDBOX_KEY, token->hash, sandbox->id, NULL);
        text = xasprintf("%s%s%s", proof->before, key, proof->after);
        if (sodium_memcmp(digest_of(text, strlen(text)).hex, proof->digest, DIGEST_LENGTH) == 0)
            return token;
    }
    return NULL;
}

static int authenticate_proof(Edges *edges, const Application *application, Caller *caller, Id *ret_sandbox,
                              Error *error) {
    const Sandbox *sandbox = map_get(&edges->fleet->sandboxes, application->sandbox);
    Throttle *own = &edges->wrong_proofs[sandbox ? sandbox->number % PROOF_THROTTLES : 0];
    usec_t now = now_monotonic();
    const Token *token = NULL;
    uint64_t tries = 0;

    if (!throttle_is_open(own, now) || !throttle_is_open(&edges->all_wrong_proofs, now))
        return error_set(error, -ETOOMANYREFS, "too many URLs have had wrong signatures; try again soon");

    if (sandbox && digest_is_valid(application->proof->digest))
        token = find_prover(edges, sandbox, application->proof, &tries);
    if (!token) {
        throttle_charge(own, tries, WRONG_TRIES_PER_SECOND, now);
        throttle_charge(&edges->all_wrong_proofs, tries, ALL_WRONG_TRIES_PER_SECOND, now);
        return error_set(error, -ENOKEY, "the signature is wrong, or its sandbox or its token is gone");
    }

    STRING_COPY(ret_sandbox->hex, sandbox->id);
    return caller_authenticate_hash(edges->fleet, token->hash, caller, error);
}

int pass_authenticate(Edges *edges, const Application *application, Caller *caller, Id *ret_sandbox, Error *error) {
    _cleanup_message_ TicketClaims *claims = NULL;
    const char *text = application->token;

    if (application->proof)
        return authenticate_proof(edges, application, caller, ret_sandbox, error);

    if (pass_is_referral(text)) {
        claims = open_pass(edges, TICKET_REFERRAL, text);
        if (!claims || now_realtime() > claims->expires_usec || !streq(claims->task, application->task))
            return error_set(error, -ENOKEY, "this referral has expired, or is for another task");
    } else if (startswith(text, prefixes[TICKET_SANDBOX_KEY])) {
        claims = open_pass(edges, TICKET_SANDBOX_KEY, text);
        if (!claims || !streq(claims->sandbox, application->sandbox))
            return error_set(error, -ENOKEY, "this key is for another sandbox, or from before a rotation");
    } else
        return caller_authenticate(edges->fleet, text, false, caller, error);

    STRING_COPY(ret_sandbox->hex, claims->sandbox);
    return caller_authenticate_hash(edges->fleet, claims->grantor, caller, error);
}

int pass_authenticate_port_key(const Edges *edges, const char *text, const Sandbox *sandbox, Caller *caller) {
    _cleanup_message_ TicketClaims *claims = open_pass(edges, TICKET_PORT_KEY, text);

    if (!claims || !streq(claims->sandbox, sandbox->id) ||
        caller_authenticate_hash(edges->fleet, claims->grantor, caller, NULL) < 0)
        return -ENOKEY;
    return sandbox_check_caller(caller, sandbox, NULL);
}
