#include "node-agent/agent/renewal.h"

#include "lib/base/log.h"
#include "lib/base/text.h"

#define TIMEOUT_USEC (20 * USEC_PER_SEC)
#define RETRY_USEC (5 * USEC_PER_SEC)

typedef struct Inquiry {
    Renewal *renewal;
    NodeKeys keys, next;
    uint64_t keys_round;

    json_t *reply;
    int result;
    Error error;
} Inquiry;

static int offer_keys(Inquiry *inquiry, const ApiClient *caller) {
    _cleanup_json_ json_t *body = node_keys_describe(&inquiry->next);
    _cleanup_free_ char *text = NULL;

    json_object_set_new(body, "round", json_count(inquiry->keys_round));
    text = json_format(body, false);
    return api_call(caller, (HttpCall){"PUT", "/v1/link", .json_body = text, .timeout_usec = TIMEOUT_USEC},
                    &inquiry->reply, &inquiry->error);
}

static int read_link(Inquiry *inquiry, const char *path, Error *error) {
    return api_call(&inquiry->keys.api, (HttpCall){.url = path, .timeout_usec = TIMEOUT_USEC}, &inquiry->reply, error);
}

/* If the old token is refused, an earlier offer may have been taken and only its answer lost. */
static int offer_next_keys(Inquiry *inquiry) {
    int r;

    api_client_set_pin(&inquiry->next.api, &inquiry->keys.api.pin);
    r = offer_keys(inquiry, &inquiry->keys.api);
    return r == -EACCES ? offer_keys(inquiry, &inquiry->next.api) : r;
}

static void run_inquiry(void *job) {
    Inquiry *inquiry = job;

    api_follow_succession(&inquiry->keys.api);
    if (isempty(inquiry->next.api.token))
        inquiry->result = read_link(inquiry, "/v1/link", &inquiry->error);
    else
        inquiry->result = offer_next_keys(inquiry);

    if (inquiry->result == -EACCES && read_link(inquiry, QUARANTINE_LINK_PATH, &(Error){0}) >= 0) {
        log_warning("this node is in quarantine, and returns only with a new join token");
        inquiry->next = (NodeKeys){0};
        inquiry->result = 0;
    }
}

/* 1 if the link must be made anew. */
static int take_reply(Identity *identity, Inquiry *inquiry) {
    bool has_new_keys = !isempty(inquiry->next.api.token), has_moved;
    Identity newer = *identity;
    int r = identity_read_link(&newer, inquiry->reply, &inquiry->error);

    if (r < 0)
        return r;

    newer.keys = has_new_keys ? inquiry->next : inquiry->keys;
    newer.rounds.coordinator = json_count_at(inquiry->reply, "rounds.coordinator");
    if (has_new_keys) {
        newer.next = (NodeKeys){0};
        newer.rounds.keys = json_count_at(inquiry->reply, "rounds.keys");
    }

    has_moved = newer.link_port != identity->link_port ||
                memcmp(&newer.coordinator_key, &identity->coordinator_key, sizeof(LinkKey)) != 0;
    return identity_replace(identity, &newer, &inquiry->error) ?: has_moved || has_new_keys;
}

static void finish_inquiry(void *job) {
    _cleanup_free_ Inquiry *inquiry = job;
    Renewal *renewal = inquiry->renewal;
    _cleanup_free_ char *address = api_client_address(&renewal->identity->keys.api);
    int r = inquiry->result ?: take_reply(renewal->identity, inquiry);

    renewal->is_asking = false;
    renewal->retry_usec = r < 0 ? now_monotonic() + RETRY_USEC : 0;
    json_decref(inquiry->reply);

    if (r > 0 || (r == 0 && !streq(address, renewal->address))) {
        log_info("the link has a new key or address");
        renewal->on_new_link(renewal->userdata);
    } else if (r < 0 && r != -ENOTCONN)
        log_warning("cannot ask the coordinator about its link: %s", inquiry->error.message);
}

void renewal_ask(Renewal *renewal) {
    Inquiry inquiry = {renewal, renewal->identity->keys, renewal->identity->next, renewal->wanted.keys};

    if (!TAKE_VALUE(renewal->is_asking, true))
        worker_submit(renewal->worker, run_inquiry, finish_inquiry, xmemdup(&inquiry, sizeof(inquiry)));
}

static int renew_brokerage(Renewal *renewal, Error *error) {
    Identity newer = *renewal->identity;
    bool needs_authority = renewal->wanted.authority > newer.rounds.authority,
         needs_seed = renewal->wanted.tokens > newer.rounds.tokens;

    if (!needs_authority && !needs_seed)
        return 0;

    newer.rounds.authority = MAX(newer.rounds.authority, renewal->wanted.authority);
    newer.rounds.tokens = MAX(newer.rounds.tokens, renewal->wanted.tokens);
    return brokerage_renew(renewal->brokerage, needs_authority, needs_seed, error)
               ?: identity_replace(renewal->identity, &newer, error);
}

void renewal_take_rounds(Renewal *renewal, const Rounds *wanted) {
    Identity *identity = renewal->identity;
    Error error;
    int r;

    renewal->wanted = (Rounds){.keys = wanted->keys, .authority = wanted->authority, .tokens = wanted->tokens};
    if (renewal->is_asking || now_monotonic() < renewal->retry_usec)
        return;

    r = renew_brokerage(renewal, &error);
    if (r >= 0 && wanted->keys > identity->rounds.keys)
        r = identity_make_next_keys(identity, &identity->keys.api, &error);
    if (r < 0) {
        log_warning("cannot renew this node's credentials: %s", error.message);
        renewal->retry_usec = now_monotonic() + RETRY_USEC;
    }

    if (!isempty(identity->next.api.token) || wanted->coordinator > identity->rounds.coordinator)
        renewal_ask(renewal);
}
