#include "coordinator/api/sign-in.h"

#include "coordinator/api/cookies.h"
#include "coordinator/oidc/provider.h"
#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/base/http-client.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define WAYS_PATH "/sign-in.json"

#define FLOW_COOKIE "__Host-refit-flow"
#define FLOW_FLAGS "HttpOnly; SameSite=Lax"
#define FLOW_USEC (15 * USEC_PER_MINUTE)

/* The page shows this once. In the address, anyone could put words into the coordinator's mouth. */
#define REFUSAL_COOKIE "__Host-refit-refusal"

#define METADATA_USEC (10 * USEC_PER_MINUTE)
#define CODE_LENGTH_MAX (8 * KIB)
#define THREADS 4

typedef struct Attempt {
    SignIn *sign_in;
    HttpRequest *http;
    json_t *metadata;
    bool has_discovered;
    OidcSecrets secrets;
    char *code; /* NULL in the first half */
    Person person;
    int result;
    Error error;
} Attempt;

static void attempt_free(Attempt *attempt) {
    json_decref(attempt->metadata);
    free(attempt->secrets.state);
    free(attempt->secrets.nonce);
    text_wipep(&attempt->secrets.verifier);
    text_wipep(&attempt->code);
    person_done(&attempt->person);
    free(attempt);
}

DEFINE_CLEANUP(Attempt *, attempt_free)

static Attempt *attempt_new(SignIn *sign_in, HttpRequest *http, const char *flow) {
    Attempt *attempt = new0(Attempt);

    attempt->sign_in = sign_in;
    attempt->http = http;
    attempt->metadata = now_monotonic() < sign_in->metadata_expires_usec ? json_incref(sign_in->metadata) : NULL;
    attempt->secrets = (OidcSecrets){
        .state = session_mac(sign_in->keys, "state", flow),
        .nonce = session_mac(sign_in->keys, "nonce", flow),
        .verifier = session_mac(sign_in->keys, "verifier", flow),
    };
    return attempt;
}

static void refuse(HttpRequest *http, const char *reason) {
    _cleanup_free_ char *text = text_disarm(xstrdup(reason)), *encoded = url_escape(text);

    cookie_set(http, REFUSAL_COOKIE, encoded, USEC_PER_MINUTE, "SameSite=Lax");
    http_redirect(http, "/");
}

static int ask_provider(Attempt *attempt) {
    const OidcSettings *settings = attempt->sign_in->settings;
    int r;

    if (!attempt->metadata) {
        r = provider_discover(settings, &attempt->metadata, &attempt->error);
        if (r < 0)
            return r;

        attempt->has_discovered = true;
    }

    if (!attempt->code)
        return 0;
    return provider_redeem(settings, attempt->metadata, attempt->code, &attempt->secrets, &attempt->person,
                           &attempt->error);
}

static void run_attempt(void *job) {
    Attempt *attempt = job;

    attempt->result = ask_provider(attempt);
    if (attempt->result < 0 && attempt->result != -EPERM)
        error_format(&attempt->error, attempt->result, true, "cannot sign in with the identity provider");
}

static void go_to_dashboard(void *http) {
    http_redirect(http, "/");
}

static void let_in(const Attempt *attempt) {
    const SignIn *sign_in = attempt->sign_in;
    const OidcSettings *settings = sign_in->settings;
    _cleanup_(session_done) Session session = session_open_for_person(
        sign_in->keys->fleet, sign_in->keys, &attempt->person, settings->realm.hex, settings->session_usec);

    cookie_set_session(attempt->http, &session);
    store_after_commit(sign_in->store, go_to_dashboard, attempt->http);
}

static void finish_attempt(void *job) {
    _cleanup_(attempt_freep) Attempt *attempt = job;
    SignIn *sign_in = attempt->sign_in;
    _cleanup_free_ char *url = NULL;

    sign_in->pending--;
    if (attempt->has_discovered) {
        json_decref(sign_in->metadata);
        sign_in->metadata = json_incref(attempt->metadata);
        sign_in->metadata_expires_usec = now_monotonic() + METADATA_USEC;
    }

    if (attempt->result == -EPERM)
        log_info("a sign-in was refused: %s", attempt->error.message);

    if (attempt->result < 0)
        refuse(attempt->http, attempt->error.message);
    else if (attempt->code)
        let_in(attempt);
    else {
        url = provider_login_url(sign_in->settings, attempt->metadata, &attempt->secrets);
        http_redirect(attempt->http, url);
    }
}

/* Takes `attempt`. */
static void submit(SignIn *sign_in, Attempt *attempt) {
    if (sign_in->pending >= SIGN_INS_MAX) {
        refuse(attempt->http, "too many people are signing in at once; try again shortly");
        attempt_free(attempt);
        return;
    }

    sign_in->pending++;
    worker_submit(sign_in->worker, run_attempt, finish_attempt, attempt);
}

static void begin(SignIn *sign_in, HttpRequest *http) {
    _cleanup_free_ char *flow = NULL;
    uint8_t bytes[32];

    randombytes_buf(bytes, sizeof(bytes));
    flow = base64url_encode(bytes, sizeof(bytes));
    cookie_set(http, FLOW_COOKIE, flow, FLOW_USEC, FLOW_FLAGS);
    submit(sign_in, attempt_new(sign_in, http, flow));
}

static int check_return(const Attempt *attempt, bool has_flow, Error *error) {
    const HttpRequest *http = attempt->http;
    const char *issuer = attempt->sign_in->settings->issuer, *code = http_query(http, "code");

    if (!has_flow || !streq(text_or(http_query(http, "state"), ""), attempt->secrets.state))
        return error_set(error, -EACCES,
                         "that sign-in took too long, or did not begin in this browser at this address; try again");
    if (http_query(http, "error"))
        return error_set(error, -EACCES, "the identity provider refused: %.200s",
                         text_or(http_query(http, "error_description"), http_query(http, "error")));
    if (isempty(code) || strlen(code) > CODE_LENGTH_MAX || !streq(text_or(http_query(http, "iss"), issuer), issuer))
        return error_set(error, -EACCES, "the identity provider's answer has no code of its own");
    return 0;
}

static void come_back(SignIn *sign_in, HttpRequest *http) {
    const char *flow = http_cookie(http, FLOW_COOKIE);
    _cleanup_(attempt_freep) Attempt *attempt = attempt_new(sign_in, http, text_or(flow, ""));

    cookie_set(http, FLOW_COOKIE, "", 0, FLOW_FLAGS);
    if (check_return(attempt, !isempty(flow), &attempt->error) < 0) {
        refuse(http, attempt->error.message);
        return;
    }

    attempt->code = xstrdup(http_query(http, "code"));
    submit(sign_in, TAKE_PTR(attempt));
}

/* It must begin where it ends, or its cookie would not come back. */
static void describe_ways(const OidcSettings *settings, HttpRequest *http) {
    _cleanup_free_ char *url = settings->issuer ? path_parent(settings->redirect_url) : NULL;
    _cleanup_json_ json_t *ways = JSON_OBJECT({"oidc_url", json_text(url)});
    _cleanup_free_ char *text = json_format(ways, false);

    http_respond(http, 200, "application/json", text);
}

bool sign_in_has_route(const SignIn *sign_in, const HttpRequest *http) {
    const char *path = http_path(http);
    bool is_step = streq(path, OIDC_START_PATH) || streq(path, OIDC_CALLBACK_PATH);

    return streq(http_method(http), "GET") && (is_step ? sign_in->settings->issuer != NULL : streq(path, WAYS_PATH));
}

void sign_in_serve(SignIn *sign_in, HttpRequest *http) {
    if (streq(http_path(http), OIDC_START_PATH))
        begin(sign_in, http);
    else if (streq(http_path(http), OIDC_CALLBACK_PATH))
        come_back(sign_in, http);
    else
        describe_ways(sign_in->settings, http);
}

void sign_in_start(SignIn *sign_in, sd_event *event) {
    if (sign_in->settings->issuer)
        sign_in->worker = worker_new(event, THREADS);
}
