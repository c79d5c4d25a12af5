#include "node-agent/gateway/broker/exchange.h"

#include "lib/base/text.h"
#include "node-agent/gateway/broker/count.h"
#include "node-agent/gateway/broker/fit.h"
#include "node-agent/gateway/broker/inflater.h"
#include "node-agent/gateway/broker/meter.h"
#include "node-agent/gateway/broker/outgoing.h"

/* An input whose bound is more than this part of the money that is left is a large one. */
#define COUNTED_SHARE 10

#define CONTINUE "HTTP/1.1 100 Continue\r\n\r\n"

typedef enum Stage {
    GATHERING,
    RESERVING,
    TRANSFERRING,
} Stage;

struct Exchange {
    Client *client;
    Account *account;
    Stage stage;
    Request request;
    Permit permit;

    Key *key;                         /* NULL for a request with no token */
    Key *others[SANDBOX_SECRETS_MAX]; /* each that the scrubber looks for */
    unsigned awaiting;                /* a bit for each of those that the request carries, until its reply has begun */

    bool is_estimated, is_gathered;
    Buffer body;
    Count count;
    Estimate worst;
    Cost reserved;
    Meter meter;

    Outgoing outgoing;
    Transfer transfer;
    int paused; /* CURLPAUSE_* */
    unsigned attempts;
    usec_t sent_usec;
    bool has_fallen_behind; /* its provider may have written more than has been read */
    Reply reply;
    Inflater inflater;
    bool has_arrived; /* in full, though not all of it may be inflated */

    int failure; /* from within one of libcurl's callbacks */
    Error error;
};

static const char *task_of(const Exchange *exchange) {
    return exchange->permit.uses[0].token.task.hex;
}

static void note_answer(Exchange *exchange) {
    unsigned awaiting = TAKE_VALUE(exchange->awaiting, 0);

    for (size_t i = 0; i < SANDBOX_SECRETS_MAX; i++)
        if (awaiting & BIT(i))
            key_note_answer(exchange->others[i]);
}

/* An error reply costs no money, except a proxy's timeout, behind which the provider may have done the work. */
static bool is_billed(const Exchange *exchange) {
    unsigned status = exchange->reply.status;

    if (exchange->meter.style == STYLE_FREE || exchange->attempts == 0)
        return false;
    return status < 300 || status == 502 || status == 504 || status == 524 || exchange->meter.has_input;
}

static void settle(Exchange *exchange, bool is_whole) {
    Cost spent = exchange->attempts > 0 ? exchange->reserved : (Cost){0};
    Meter *meter = &exchange->meter;

    spent.of[COST_MONEY] = 0;
    if (is_billed(exchange))
        spent.of[COST_MONEY] = meter_charge(meter, &exchange->key->terms, &exchange->worst, is_whole);

    exchange->account->has_estimates |= meter->is_estimate;
    account_settle(exchange->account, task_of(exchange), &exchange->reserved, &spent);
}

static void release(Exchange *exchange, bool is_whole) {
    Account *account = exchange->account;

    if (exchange->transfer.is_running && !exchange->has_fallen_behind)
        exchange->meter.closed_after_usec = poller_now() - exchange->sent_usec + 1;
    transfer_stop(&account->transfers, &exchange->transfer);
    count_done(&exchange->count);
    account_try_hold(account);
    if (exchange->key && exchange->stage == TRANSFERRING)
        settle(exchange, is_whole);
    note_answer(exchange);
    vector_remove(&account->waiters, &exchange->client->handler);

    account_note_gathered(account, -(ssize_t)exchange->body.size);
    outgoing_done(&exchange->outgoing);
    buffer_done(&exchange->body);
    meter_done(&exchange->meter);
    inflater_done(&exchange->inflater);
    reply_done(&exchange->reply);
    request_done(&exchange->request);
    key_release(exchange->key);
    ARRAY_FOREACH(key, exchange->others, exchange->reply.scrubber.count)
        key_release(*key);

    exchange->client->exchange = NULL;
    free(exchange);
}

void exchange_abandon(Exchange *exchange) {
    if (exchange)
        release(exchange, false);
}

/* A failure's reason is in `exchange->error`. */
static void finish(Exchange *exchange, int result) {
    Client *client = exchange->client;

    if (result >= 0)
        reply_end(&exchange->reply);
    else if (!exchange->reply.has_begun)
        reply_refuse(&client->out, result, &exchange->error);

    if (result < 0 && exchange->reply.has_begun)
        client->stage = CLIENT_BREAKING;
    else if (result < 0 || exchange->reply.closes)
        client->stage = CLIENT_CLOSING;

    poller_ask_turn(&client->handler, 0);
    release(exchange, result >= 0);
}

static int check_permit(Exchange *exchange, Key **ret) {
    return permit_check(&exchange->permit, exchange->account, exchange->client->origin, &exchange->request, ret,
                        &exchange->error);
}

void exchange_review(Exchange *exchange) {
    int r = check_permit(exchange, &(Key *){NULL});

    if (r < 0)
        finish(exchange, r);
}

/* If a budget runs out in mid-transfer, its rest counts as spent. So the next request gets a clear refusal, and is not
 * cut off in the same way. */
static int pay_for_bytes(Exchange *exchange, size_t size) {
    Account *account = exchange->account;
    Cost cost = {.of[COST_BYTES] = size};
    int r;

    if (!exchange->key)
        return 0;

    r = account_reserve(account, task_of(exchange), &cost, &exchange->client->handler, &exchange->error);
    if (r == -EDQUOT)
        account_settle(account, task_of(exchange), &(Cost){0},
                       &(Cost){.of[COST_BYTES] = account_bytes_left(account, task_of(exchange))});
    if (r < 0)
        return r;

    account_settle(account, task_of(exchange), &cost, &cost);
    return 0;
}

static ssize_t peek_body(Exchange *exchange) {
    Client *client = exchange->client;
    ssize_t n = request_body_peek(&exchange->request, client->in.data, client->in.size, &client->in_offset);

    if (n == -EBADMSG)
        return error_set(&exchange->error, -EBADMSG, "its body's chunks are malformed");
    return n;
}

static const char *take_body(Exchange *exchange, size_t size) {
    Client *client = exchange->client;
    const char *data = client->in.data + client->in_offset;

    request_body_take(&exchange->request, size, &client->in_offset);
    exchange->meter.request_bytes += size;
    return data;
}

static size_t on_upload(char *target, size_t one, size_t room, void *userdata) {
    Exchange *exchange = userdata;
    ssize_t n = MIN(peek_body(exchange), (ssize_t)room);
    int r = (int)MIN(n, 0);

    /* A body of a known length was paid for with its head. */
    if (n > 0 && exchange->request.is_chunked)
        r = pay_for_bytes(exchange, (size_t)n);

    if (exchange->client->may_read && (r == 0 || exchange->client->in_offset > 0))
        poller_ask_turn(&exchange->client->handler, 0);

    if (r == -EAGAIN) {
        exchange->paused |= CURLPAUSE_SEND;
        return CURL_READFUNC_PAUSE;
    }
    if (r < 0) {
        exchange->failure = r;
        return CURL_READFUNC_ABORT;
    }

    if (n > 0)
        memcpy(target, take_body(exchange, (size_t)n), (size_t)n);
    return (size_t)n;
}

static size_t on_header(char *line, size_t one, size_t size, void *userdata) {
    Exchange *exchange = userdata;
    int r = reply_take_header(&exchange->reply, line, size);

    if (r == -EFBIG)
        exchange->failure =
            error_set(&exchange->error, -EPROTO, "the head of the server's reply is over the limit of %s",
                      FORMAT_SIZE(REPLY_HEAD_SIZE_MAX));
    else if (r < 0)
        exchange->failure = error_set(&exchange->error, -EPROTO, "the server's reply is not one that can be passed on");
    if (r < 0)
        return 0;

    if (exchange->reply.has_begun) {
        exchange->meter.is_stream = exchange->reply.is_event_stream;
        note_answer(exchange);
        poller_ask_turn(&exchange->client->handler, 0);
    }
    return size;
}

static bool has_room(const Exchange *exchange) {
    return exchange->client->out.size - exchange->client->out_offset < CLIENT_BACKLOG_MAX;
}

static int deliver(Exchange *exchange, const char *data, size_t size) {
    int r = has_room(exchange) ? pay_for_bytes(exchange, size) : -EAGAIN;

    if (r < 0)
        return r;

    if (exchange->meter.style > STYLE_FREE)
        meter_feed(&exchange->meter, data, size);
    reply_take_body(&exchange->reply, data, size);
    return 0;
}

static size_t on_download(char *data, size_t one, size_t size, void *userdata) {
    Exchange *exchange = userdata;
    int r = inflater_is_idle(&exchange->inflater) ? 0 : -EAGAIN;

    if (!exchange->reply.is_compressed)
        r = deliver(exchange, data, size);
    else if (r == 0)
        inflater_feed(&exchange->inflater, data, size);

    if (r == -EAGAIN) {
        exchange->paused |= CURLPAUSE_RECV;
        exchange->has_fallen_behind = true;
        return CURL_WRITEFUNC_PAUSE;
    }

    exchange->failure = r;
    poller_ask_turn(&exchange->client->handler, 0);
    return r < 0 ? 0 : size;
}

/* libcurl sends a request again if a kept connection ends with no reply, though its server may have acted on it. */
static int on_attempt(void *userdata, char *server, char *own, int server_port, int own_port) {
    Exchange *exchange = userdata;

    if (exchange->attempts++ < (list_contains("GET,HEAD,OPTIONS", exchange->request.method) ? 2 : 1))
        return CURL_PREREQFUNC_OK;

    exchange->failure =
        error_set(&exchange->error, -ENOTCONN, "%s closed the connection with no reply", exchange->client->origin);
    return CURL_PREREQFUNC_ABORT;
}

static void dial(Exchange *exchange) {
    Client *client = exchange->client;

    outgoing_route(&exchange->outgoing, &client->handoff, client->address);
    transfer_start(&exchange->account->transfers, &exchange->transfer);
}

static void on_transfer_end(Transfer *transfer, CURLcode result) {
    Exchange *exchange = CONTAINER_OF(transfer, Exchange, transfer);
    Client *client = exchange->client;

    if ((result == CURLE_COULDNT_CONNECT || result == CURLE_OPERATION_TIMEDOUT) && exchange->attempts == 0 &&
        client->address + 1 < client->handoff.addresses.count) {
        client->address++;
        dial(exchange);
    } else if (result == CURLE_OK && exchange->reply.is_compressed && exchange->reply.has_begun) {
        exchange->has_arrived = true;
        poller_ask_turn(&client->handler, 0);
    } else if (result == CURLE_OK && exchange->reply.has_begun)
        finish(exchange, 0);
    else if (exchange->failure < 0)
        finish(exchange, exchange->failure);
    else
        finish(exchange, error_set(&exchange->error, -ENOTCONN, "%s failed: %s", client->origin,
                                   curl_easy_strerror(result == CURLE_OK ? CURLE_GOT_NOTHING : result)));
}

static void await_answer(Exchange *exchange) {
    for (size_t i = 0; i < exchange->reply.scrubber.count; i++)
        ARRAY_FOREACH(use, exchange->permit.uses, exchange->permit.count)
            if (streq(use->secret, exchange->others[i]->secret)) {
                exchange->others[i]->unanswered++;
                exchange->awaiting |= BIT(i);
            }
}

/* A server may echo a key even to a request that had no token, so the reply is scrubbed of every key for its host. */
static void start_transfer(Exchange *exchange) {
    Client *client = exchange->client;
    Scrubber *scrubber = &exchange->reply.scrubber;
    size_t index = 0;
    CURL *easy;

    for (const Grant *grant; (grant = account_next_grant(exchange->account, client->origin, &index));)
        if (keys_find(grant->secret) && scrubber->count < SANDBOX_SECRETS_MAX) {
            exchange->others[scrubber->count] = key_reference(keys_find(grant->secret));
            scrubber->keys[scrubber->count++] = keys_find(grant->secret)->needles;
        }

    exchange->stage = TRANSFERRING;
    exchange->sent_usec = poller_now();
    await_answer(exchange);

    exchange->outgoing = outgoing_build(&exchange->request, client->origin, &exchange->permit,
                                        exchange->is_gathered ? &exchange->body : NULL);
    easy = exchange->outgoing.easy;
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_attempt);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_upload);
    curl_easy_setopt(easy, CURLOPT_READDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_download);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, exchange);

    exchange->transfer = (Transfer){.on_end = on_transfer_end, .easy = easy};
    dial(exchange);
}

static int too_large(Exchange *exchange) {
    return error_set(&exchange->error, -EFBIG, "under a money budget, a request may be at most %s",
                     FORMAT_SIZE(METERED_BODY_SIZE_MAX));
}

static int gather(Exchange *exchange) {
    Account *account = exchange->account;
    ssize_t n;

    while ((n = peek_body(exchange)) > 0) {
        if (exchange->is_estimated) {
            int r = account_check_gathering(account, (size_t)n, &exchange->error);

            if (r < 0)
                return r;
        }

        if (buffer_append(&exchange->body, take_body(exchange, (size_t)n), (size_t)n) < 0)
            return too_large(exchange);

        account_note_gathered(account, n);
    }
    return (int)n;
}

static int cannot_meter(Exchange *exchange) {
    return error_prefix(&exchange->error, -ENOTSUP, "there is a money budget, and it cannot be metered");
}

static int estimate(Exchange *exchange) {
    if (estimate_request(exchange->meter.style, &exchange->key->terms, buffer_text(&exchange->body),
                         exchange->body.size, exchange->count.tokens, &exchange->worst, &exchange->error) < 0)
        return cannot_meter(exchange);
    return 0;
}

/* OpenAI reports the input only at the end, so a stream that is interrupted is charged its bound. */
static bool is_worth_counting(const Exchange *exchange, uint64_t money) {
    const Estimate *worst = &exchange->worst;
    bool is_large = exchange->meter.style == STYLE_RESPONSES && worst->input_money > money / COUNTED_SHARE;

    return worst->can_be_counted && !exchange->count.client && money > 0 &&
           (estimate_total(worst) > money || is_large) &&
           account_unspent(exchange->account, task_of(exchange), COST_REQUESTS) > 0 &&
           account_unspent(exchange->account, task_of(exchange), COST_BYTES) >= exchange->body.size;
}

/* Counting sends the body with the key. So the request and its bytes are paid for now, even if it is then refused. */
static int start_counting(Exchange *exchange) {
    const Cost cost = {.of[COST_REQUESTS] = 1, .of[COST_BYTES] = exchange->body.size};
    int r;

    r = account_reserve(exchange->account, task_of(exchange), &cost, &exchange->client->handler, &exchange->error);
    if (r < 0)
        return r;

    account_settle(exchange->account, task_of(exchange), &cost, &cost);
    count_start(&exchange->count, exchange->client, &exchange->request, &exchange->permit, exchange->meter.style,
                &exchange->body);
    exchange->worst.price = NULL;
    return -EAGAIN;
}

/* A request that cannot be made to fit stays as it is, and is refused for what it asked. */
static int fit_to_budget(Exchange *exchange) {
    uint64_t money = account_unspent(exchange->account, task_of(exchange), COST_MONEY);
    size_t size = exchange->body.size;

    if (is_worth_counting(exchange, money))
        return start_counting(exchange);
    if (estimate_total(&exchange->worst) <= money)
        return 0;

    if (fit_request(exchange->meter.style, &exchange->key->terms, &exchange->body, exchange->count.tokens, money,
                    &exchange->worst))
        account_note_gathered(exchange->account, (ssize_t)exchange->body.size - (ssize_t)size);
    else if (exchange->count.may_work_later)
        return error_set(&exchange->error, -EBUSY, "the provider could not count this request's tokens just now");
    return 0;
}

/* The estimate points into its key's prices, so it is made again if that is replaced while the request waits. */
static int bound_cost(Exchange *exchange, Key *key) {
    int r;

    if (key != exchange->key) {
        key_release(TAKE_VALUE(exchange->key, key_reference(key)));
        exchange->worst.price = NULL;
    }
    if (!exchange->is_estimated)
        return 0;

    if (!exchange->worst.price) {
        r = estimate(exchange);
        if (r < 0)
            return r;
    }
    return fit_to_budget(exchange);
}

static int reserve(Exchange *exchange) {
    Cost *cost = &exchange->reserved, bytes = {0};
    Key *key;
    int r;

    if (count_is_running(&exchange->count))
        return -EAGAIN;
    if (exchange->account->is_held) {
        account_add_waiter(exchange->account, &exchange->client->handler);
        return -EAGAIN;
    }

    r = check_permit(exchange, &key);
    if (r < 0 || !key)
        return r;

    r = bound_cost(exchange, key);
    if (r < 0)
        return r;

    *cost = (Cost){
        .of[COST_REQUESTS] = 1,
        .of[COST_BYTES] = exchange->is_gathered ? exchange->body.size : exchange->request.body_size,
        .of[COST_MONEY] = estimate_total(&exchange->worst),
    };
    if (account_bytes_left(exchange->account, task_of(exchange)) == 0)
        cost->of[COST_BYTES] = MAX(cost->of[COST_BYTES], 1);
    if (exchange->count.client)
        cost->of[COST_REQUESTS] = cost->of[COST_BYTES] = 0;
    r = account_reserve(exchange->account, task_of(exchange), cost, &exchange->client->handler, &exchange->error);
    if (r < 0)
        return r;

    /* Bytes are paid for at once. If they were only set aside, the reply's bytes could wait for ever for their own
     * request to settle. */
    bytes.of[COST_BYTES] = TAKE_VALUE(cost->of[COST_BYTES], 0);
    account_settle(exchange->account, task_of(exchange), &bytes, &bytes);
    return 0;
}

/* Inflates one piece in each turn, so that a large reply does not hold up other connections. */
static int inflate_reply(Exchange *exchange) {
    Inflater *inflater = &exchange->inflater;
    int r;

    if (inflater_is_idle(inflater))
        return exchange->has_arrived && inflater->is_midway ? -EBADMSG : 0;

    r = inflater_step(inflater);
    if (r < 0)
        return r;

    r = deliver(exchange, buffer_text(&inflater->output), inflater->output.size);
    if (r < 0)
        return r;

    inflater->output.size = 0;
    poller_ask_turn(&exchange->client->handler, 0);
    return -EAGAIN;
}

/* After an error reply libcurl sends no more of the body, but it does not finish while sending is paused. */
static int resume(Exchange *exchange) {
    Client *client = exchange->client;
    int still = exchange->paused;

    if (client->in_offset < client->in.size || (exchange->reply.has_begun && exchange->reply.status >= 300))
        still &= ~CURLPAUSE_SEND;
    if (has_room(exchange) && inflater_is_idle(&exchange->inflater))
        still &= ~CURLPAUSE_RECV;

    if (TAKE_VALUE(exchange->paused, still) == still || curl_easy_pause(exchange->outgoing.easy, still) == CURLE_OK)
        return 0;
    if (exchange->failure < 0)
        return exchange->failure;
    return error_set(&exchange->error, -ENOTCONN, "the transfer broke off");
}

void exchange_advance(Exchange *exchange) {
    int r = inflate_reply(exchange);

    if (r == 0 && exchange->has_arrived) {
        finish(exchange, 0);
        return;
    }

    if (exchange->stage == TRANSFERRING && !exchange->has_arrived && (r == 0 || r == -EAGAIN))
        r = resume(exchange);
    if (exchange->stage == GATHERING && (r = gather(exchange)) == 0)
        exchange->stage = RESERVING;
    if (exchange->stage == RESERVING && (r = reserve(exchange)) == 0)
        start_transfer(exchange);
    if (r < 0 && r != -EAGAIN)
        finish(exchange, r);
}

static int choose_metering(Exchange *exchange, const Key *key) {
    const Request *request = &exchange->request;
    Style style = !key || key->terms.is_free ? STYLE_FREE : style_of(request->method, request->target);

    exchange->meter.style = style;
    exchange->is_estimated = style != STYLE_FREE && account_limits_money(exchange->account);
    if (!exchange->is_estimated)
        return 0;

    if (key->terms.price_count == 0)
        error_format(&exchange->error, 0, false, "secret %s has no prices, and is not marked as free", key->secret);
    else if (style == STYLE_UNKNOWN)
        error_format(&exchange->error, 0, false, "this endpoint's usage is not known");
    else if (request->is_encoded)
        error_format(&exchange->error, 0, false, "its body is compressed");
    else
        return 0;
    return cannot_meter(exchange);
}

static int admit(Exchange *exchange, const HttpHead *head) {
    const Request *request = &exchange->request;
    Client *client = exchange->client;
    Key *key = NULL;
    int r;

    if (!streq(head->host, client->handoff.name) || request->port != client->handoff.port)
        return error_set(&exchange->error, -EACCES, "its Host is not %s, which it connected to", client->origin);

    r = permit_issue(exchange->account, client->origin, request, &exchange->permit, &exchange->error);
    if (r < 0)
        return r;

    r = check_permit(exchange, &key);
    if (r < 0)
        return r;

    r = choose_metering(exchange, key);
    if (r < 0)
        return r;

    if (exchange->is_estimated && request->body_size > METERED_BODY_SIZE_MAX)
        return too_large(exchange);

    /* A body that has arrived already is sent in one write with its head. */
    exchange->is_gathered =
        exchange->is_estimated || (!request->is_chunked && request->body_size <= client->in.size - client->in_offset);
    exchange->stage = exchange->is_gathered ? GATHERING : RESERVING;
    if (request->expects_continue)
        buffer_append(&client->out, CONTINUE, strlen(CONTINUE));
    return 0;
}

void exchange_start(Client *client, const char *data, const HttpHead *head) {
    Exchange *exchange = client->exchange = new0(Exchange);
    int r;

    exchange->client = client;
    exchange->account = client->account;
    exchange->request = request_parse(data, head);
    exchange->body = BUFFER(METERED_BODY_SIZE_MAX);
    exchange->reply = (Reply){.out = &client->out, .request = &exchange->request};

    r = admit(exchange, head);
    if (r < 0)
        finish(exchange, r);
}
