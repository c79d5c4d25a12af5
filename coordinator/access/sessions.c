/* A proof is "TOKEN_ID.END.MAC", or for a person "ID.END.ROLE.NAME.MAC". */
#include "coordinator/access/sessions.h"

#include <inttypes.h>

#include "coordinator/journal/audit.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"

#define LATCH_BYTES 16

char *session_mac(const Keys *keys, const char *label, const char *text) {
    _cleanup_free_ char *claim = xasprintf("refit %s v2 %s", label, text);
    uint8_t mac[crypto_auth_BYTES];

    crypto_auth(mac, (const uint8_t *)claim, strlen(claim), keys->session_key);
    return base64url_encode(mac, sizeof(mac));
}

/* `basis` is what must not change while the session lasts: its token's hash, or the realm. */
static char *make_proof(const Keys *keys, const char *statement, const char *basis, const char *latch) {
    _cleanup_free_ char *claim = xasprintf("%s %s %s", basis, statement, latch),
                        *mac = session_mac(keys, "session", claim);

    return xasprintf("%s.%s", statement, mac);
}

/* Takes `statement`. */
static Session make_session(const Keys *keys, char *statement, const char *basis, usec_t lifetime) {
    Session session = {.lifetime_usec = lifetime};
    uint8_t latch[LATCH_BYTES];

    randombytes_buf(latch, sizeof(latch));
    session.latch = base64url_encode(latch, sizeof(latch));
    session.proof = make_proof(keys, statement, basis, session.latch);
    free(statement);
    return session;
}

int session_open(Fleet *fleet, const Caller *caller, const Keys *keys, Session *ret, Error *error) {
    usec_t end = fleet_now(fleet).realtime + TOKEN_SESSION_USEC;
    int r;

    r = caller_check(caller, MAY_READ_FLEET, error);
    if (r < 0)
        return r;

    *ret =
        make_session(keys, xasprintf("%s.%" PRIu64, caller->id.hex, end), caller->token_hash.hex, TOKEN_SESSION_USEC);
    caller_audit(fleet, caller, caller->name);
    return 0;
}

Session session_open_for_person(Fleet *fleet, const Keys *keys, const Person *person, const char *realm,
                                usec_t lifetime) {
    _cleanup_free_ char *name = base64url_encode(person->name, MIN(strlen(person->name), NAME_LENGTH_MAX));
    _cleanup_free_ char *actor = xasprintf("(person %s)", person->name),
                        *detail = xasprintf("as %s", role_names[person->role]);
    usec_t now = fleet_now(fleet).realtime;
    Id id;

    STRING_COPY(id.hex, digest_of(person->subject, strlen(person->subject)).hex);
    audit_add(fleet, &(AuditEntry){.actor = actor, .action = "sign in", .subject = person->subject, .detail = detail},
              now);
    return make_session(keys, xasprintf("%s.%" PRIu64 ".%s.%s", id.hex, now + lifetime, role_names[person->role], name),
                        realm, lifetime);
}

static bool is_genuine(const Keys *keys, const Session *session, const char *basis) {
    const char *proof = session->proof;
    _cleanup_free_ char *statement = xstrndup(proof, (size_t)(strrchr(proof, '.') - proof));
    _cleanup_free_ char *expected = make_proof(keys, statement, basis, session->latch);

    return strlen(proof) == strlen(expected) && sodium_memcmp(proof, expected, strlen(proof)) == 0;
}

static const Token *find_token_by_id(const Fleet *fleet, const char *id) {
    MAP_FOREACH(const Token, token, &fleet->tokens)
        if (streq(token->id, id))
            return token;
    return NULL;
}

static int take_token(const Fleet *fleet, const Keys *keys, const Session *session, Caller *caller, Error *error) {
    const Token *token = find_token_by_id(fleet, caller->owner.hex);

    if (!token)
        return error_set(error, -ENOKEY, "the token that you signed in with was revoked");
    if (!is_genuine(keys, session, token->hash))
        return error_set(error, -ENOKEY,
                         "the token that you signed in with was replaced, or the coordinator's keys were");
    if (token_has_expired(token, fleet_now(fleet).realtime))
        return error_set(error, -ENOKEY, "the token that you signed in with expired at %s",
                         FORMAT_TIME(token->expires_usec));

    caller->role = ROLE_VIEWER;
    STRING_COPY(caller->name, token->name);
    STRING_COPY(caller->token_hash.hex, token->hash);
    return 0;
}

/* `fields` starts at the role. */
static int take_person(const Keys *keys, const Session *session, const char *realm, char *fields, Caller *caller,
                       Error *error) {
    _cleanup_buffer_ Buffer name = {0};

    if (!is_genuine(keys, session, realm))
        return error_set(error, -ENOKEY, "the coordinator's keys or its rules for signing in have changed");

    caller->role = (Role)name_lookup(role_names, strsep(&fields, "."));
    base64url_decode(strsep(&fields, "."), &name);
    STRING_COPY(caller->name, buffer_text(&name));
    return 0;
}

int session_authenticate(const Fleet *fleet, const Keys *keys, const Session *session, const char *realm,
                         Caller *caller, Error *error) {
    _cleanup_free_ char *copy = xstrdup(session->proof);
    char *rest = copy;
    const char *id = strsep(&rest, "."), *end_text = strsep(&rest, ".");
    usec_t end;
    int r;

    if (!rest || !id_is_valid(id) || parse_uint(end_text, &end) < 0)
        return error_set(error, -ENOKEY, "this is no session of Refit's");

    STRING_COPY(caller->owner.hex, id);
    r = strchr(rest, '.') ? take_person(keys, session, realm, rest, caller, error)
                          : take_token(fleet, keys, session, caller, error);
    if (r < 0)
        return r;

    if (end <= fleet_now(fleet).realtime)
        return error_set(error, -ENOKEY, "your session ran out at %s", FORMAT_TIME(end));

    caller->session_ends_usec = end;
    return 0;
}

void session_done(Session *session) {
    text_wipep(&session->proof);
    free(session->latch);
}

void person_done(Person *person) {
    free(person->subject);
    free(person->name);
}
