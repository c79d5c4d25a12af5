/* What a browser or an identity provider sends: two lines, as a session's cookies and as an ID token and its keys. */
#include "coordinator/access/sessions.h"
#include "coordinator/oidc/id-token.h"
#include "lib/base/text.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = xstrndup((const char *)data, size);
    _cleanup_json_ json_t *keys = NULL, *claims = NULL;
    IdTokenRules rules = {.issuer = "https://login.example.com", .client_id = "refit", .nonce = "n"};
    char *second = text, *first = strsep(&second, "\n");
    Caller caller = {0};
    Error error;

    if (!second)
        return 0;

    promise(session_authenticate(&(Fleet){0}, &(Keys){0}, &(Session){.proof = first, .latch = second}, "", &caller,
                                 &error) < 0);

    keys = json_loads(second, 0, NULL);
    rules.keys = keys;
    if (id_token_verify(first, &rules, &claims, &error) >= 0)
        promise(streq(json_text_at(claims, "nonce"), rules.nonce) && !isempty(json_text_at(claims, "sub")));
    return 0;
}
