#include "node-agent/agent/renewal.h"

#include "lib/base/log.h"
#include "lib/base/text.h"

#define TIMEOUT_USEC (20 * USEC_PER_SEC)
#define RETRY_USEC (5 * USEC_PER_SEC)

typedef struct RenewalJob {
    Renewal *renewal;
    NodeKeys keys, next;
    uint64_t keys_round;

    json_t *reply;
    int result;
    Error error;
} RenewalJob;

static int offer_keys(RenewalJob *renewal_job, const ApiClient *caller) {
    _cleanup_json_ json_t *body = node_keys_describe(&renewal_job->next);
    _cleanup_free_ char *text = NULL;

    json_object_set_new(body, "round", json_count(renewal_job->keys_round));
    text = json_format(body, false);
    return api_call(caller,
                    (HttpCall){
                        .method = "PUT",
                        .url = "/v1/link",
                        .json_body = text,
                        .timeout_usec = TIMEOUT_USEC,
                    },
                    &renewal_job->reply, &renewal_job->error);
}

static int read_link(RenewalJob *renewal_job, const char *path, Error *error) {
    return api_call(&renewal_job->keys.api, (HttpCall){.url = path, .timeout_usec = TIMEOUT_USEC}, &renewal_job->reply,
                    error);
}

/* If the old token is refused, the coordinator may have taken an earlier offer whose reply was lost. So try the new
 * one. */
static int offer_next_keys(RenewalJob *renewal_job) {
    int r;

    api_client_set_pin(&renewal_job->next.api, &renewal_job->keys.api.pin);
    r = offer_keys(renewal_job, &renewal_job->keys.api);
    return r == -EACCES ? offer_keys(renewal_job, &renewal_job->next.api) : r;
}

static void run_renewal(void *job) {
    RenewalJob *renewal_job = job;

    api_follow_succession(&renewal_job->keys.api);
    if (isempty(renewal_job->next.api.token))
        renewal_job->result = read_link(renewal_job, "/v1/link", &renewal_job->error);
    else
        renewal_job->result = offer_next_keys(renewal_job);

    if (renewal_job->result == -EACCES && read_link(renewal_job, QUARANTINE_LINK_PATH, &(Error){0}) >= 0) {
        log_warning("this node is in quarantine, and returns only with a new join token");
        renewal_job->next = (NodeKeys){0};
        renewal_job->result = 0;
    }
}

/* 1 if the link must be made anew. */
static int take_reply(Identity *identity, RenewalJob *renewal_job) {
    bool has_new_keys = !isempty(renewal_job->next.api.token), has_moved;
    Identity newer = *identity;
    int r = identity_read_link(&newer, renewal_job->reply, &renewal_job->error);

    if (r < 0)
        return r;

    newer.keys = has_new_keys ? renewal_job->next : renewal_job->keys;
    newer.rounds.coordinator = json_count_at(renewal_job->reply, "rounds.coordinator");
    if (has_new_keys) {
        newer.next = (NodeKeys){0};
        newer.rounds.keys = json_count_at(renewal_job->reply, "rounds.keys");
    }

    has_moved = newer.link_port != identity->link_port ||
                memcmp(&newer.coordinator_key, &identity->coordinator_key, sizeof(LinkKey)) != 0;
    r = identity_replace(identity, &newer, &renewal_job->error);
    if (r < 0)
        return r;

    return has_moved || has_new_keys;
}

static void finish_renewal(void *job) {
    _cleanup_free_ RenewalJob *renewal_job = job;
    Renewal *renewal = renewal_job->renewal;
    _cleanup_free_ char *address = api_client_address(&renewal->identity->keys.api);
    int r = renewal_job->result < 0 ? renewal_job->result : take_reply(renewal->identity, renewal_job);

    renewal->is_asking = false;
    renewal->retry_usec = r < 0 ? now_monotonic() + RETRY_USEC : 0;
    json_decref(renewal_job->reply);

    if (r > 0 || (r == 0 && !streq(address, renewal->address))) {
        log_info("the link has a new key or address");
        renewal->on_new_link(renewal->userdata);
    } else if (r < 0 && r != -ENOTCONN)
        log_warning("cannot ask the coordinator about its link: %s", renewal_job->error.message);
}

void renewal_ask(Renewal *renewal) {
    RenewalJob renewal_job = {
        .renewal = renewal,
        .keys = renewal->identity->keys,
        .next = renewal->identity->next,
        .keys_round = renewal->wanted.keys,
    };

    if (!TAKE_VALUE(renewal->is_asking, true))
        worker_submit(renewal->worker, run_renewal, finish_renewal, xmemdup(&renewal_job, sizeof(renewal_job)));
}

static int renew_broker_credentials(Renewal *renewal, Error *error) {
    Identity newer = *renewal->identity;
    bool needs_authority = renewal->wanted.authority > newer.rounds.authority,
         needs_seed = renewal->wanted.tokens > newer.rounds.tokens;
    int r;

    if (!needs_authority && !needs_seed)
        return 0;

    newer.rounds.authority = MAX(newer.rounds.authority, renewal->wanted.authority);
    newer.rounds.tokens = MAX(newer.rounds.tokens, renewal->wanted.tokens);
    r = broker_control_renew(renewal->broker, needs_authority, needs_seed, error);
    if (r < 0)
        return r;

    return identity_replace(renewal->identity, &newer, error);
}

static int renew_own_credentials(Renewal *renewal, Error *error) {
    Identity *identity = renewal->identity;
    int r;

    r = renew_broker_credentials(renewal, error);
    if (r < 0)
        return r;

    if (renewal->wanted.keys > identity->rounds.keys)
        return identity_make_next_keys(identity, &identity->keys.api, error);
    return 0;
}

void renewal_take_rounds(Renewal *renewal, const Rounds *wanted) {
    Identity *identity = renewal->identity;
    Error error;

    renewal->wanted = (Rounds){.keys = wanted->keys, .authority = wanted->authority, .tokens = wanted->tokens};
    if (renewal->is_asking || now_monotonic() < renewal->retry_usec)
        return;

    if (renew_own_credentials(renewal, &error) < 0) {
        log_warning("cannot renew this node's credentials: %s", error.message);
        renewal->retry_usec = now_monotonic() + RETRY_USEC;
    }

    if (!isempty(identity->next.api.token) || wanted->coordinator > identity->rounds.coordinator)
        renewal_ask(renewal);
}
