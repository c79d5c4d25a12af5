#include "coordinator/api/cookies.h"

#include <inttypes.h>

#include "lib/base/text.h"

#define PROOF_COOKIE "__Host-refit"
#define LATCH_COOKIE "__Host-refit-latch"

Session cookie_read_session(const HttpRequest *http) {
    return (Session){.proof = (char *)http_cookie(http, PROOF_COOKIE),
                     .latch = (char *)http_cookie(http, LATCH_COOKIE)};
}

void cookie_set(HttpRequest *http, const char *name, const char *value, usec_t lifetime, const char *flags) {
    _cleanup_free_ char *header =
        xasprintf("%s=%s; Max-Age=%" PRIu64 "; Path=/; Secure; %s", name, value, lifetime / USEC_PER_SEC, flags);

    http_add_header(http, "Set-Cookie", header);
}

/* The cookies outlast the session by a day, so that the page can be told why it has ended. */
void cookie_set_session(HttpRequest *http, const Session *session) {
    usec_t lifetime = session->proof ? session->lifetime_usec + USEC_PER_DAY : 0;

    cookie_set(http, PROOF_COOKIE, text_or(session->proof, ""), lifetime, "HttpOnly; SameSite=Strict");
    cookie_set(http, LATCH_COOKIE, text_or(session->latch, ""), lifetime, "SameSite=Strict");
}
