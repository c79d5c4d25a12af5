#include "lib/base/base64.h"
#include "node-agent/agent/gateway/stored-account.h"
#include "node-agent/gateway/broker/budget.h"
#include "node-agent/gateway/broker/meter.h"
#include "node-agent/gateway/broker/scrub.h"
#include "proto/guest-channel.h"
#include "tests/unit/test.h"

#define KEY "sk-a?b>c~0123456789"
#define SANDBOX "0123456789abcdef"

/* A token in costs 1, and a token out 1000, in billionths. */
static Terms given_terms(void) {
    _cleanup_(document_done) Document document = {
        .name = "terms",
        .root =
            given_json("{'variable': 'K', 'hosts': ['example.com'], 'paths': ['/repos/a'], 'prices': {"
                       "'m-*': {'input': 0.001, 'output': 1, 'cache_write': 0.001, 'context': 5000, 'max_output': 70},"
                       "'m-large*': {'input': 9, 'output': 9}}}")};
    Terms terms;

    assert_ok(terms_read(&document, &terms, &failure));
    return terms;
}

TEST(a_path_is_refused_if_any_decoding_of_it_could_climb) {
    static const char *const allowed[] = {"/repos/a", "/repos/a/b..c", "/repos/a/b%2Fc", "/repos/a?next=/../x",
                                          "/repos/a/.git"};
    static const char *const refused[] = {"/repos/ab",
                                          "/repos/a/..",
                                          "/repos/a/%2e%2E/b",
                                          "/repos/a/%252e%252e/b",
                                          "/repos/a/..;/b",
                                          "/repos/a/b\\..\\..",
                                          "/repos/a/%c0%ae%c0%ae/b",
                                          "/repos/a/..%00/b",
                                          "/repos/a/%u002e",
                                          "/repos%2Fa",
                                          "//repos/a"};
    _cleanup_(terms_done) Terms terms = given_terms();

    ARRAY_FOREACH(target, allowed, ELEMENTSOF(allowed))
        require(terms_allow_target(&terms, *target));
    ARRAY_FOREACH(target, refused, ELEMENTSOF(refused))
        require(!terms_allow_target(&terms, *target));
}

static char *scrub_in_two(const Needles *needles, const char *text, size_t split) {
    char *copy = xstrdup(text);
    size_t sent = scrub(&(Scrubber){.keys = {needles}, .count = 1}, copy, split);

    scrub(&(Scrubber){.keys = {needles}, .count = 1}, copy + sent, strlen(text) - sent);
    return copy;
}

TEST(a_key_is_scrubbed_wherever_the_reply_is_split) {
    _cleanup_free_ Needles *needles = xcalloc(1, needles_size(strlen(KEY)));

    stpcpy(needles->room, KEY);
    needles_prepare(needles);
    for (size_t split = 0; split <= strlen("a " KEY KEY "."); split++)
        assert_taken_string(scrub_in_two(needles, "a " KEY KEY ".", split),
                            "a **************************************.");

    for (int before = 0; before < 3; before++) {
        _cleanup_free_ char *plain = xasprintf("%.*s" KEY "zz", before, "xx"),
                            *encoded = base64_encode(plain, strlen(plain));

        for (size_t split = 0; split <= strlen(encoded); split++) {
            _cleanup_free_ char *result = scrub_in_two(needles, encoded, split);

            require(strspn(result + 3, "*") >= 22);
        }
    }
    assert_int_equal(scrub(&(Scrubber){.keys = {needles}, .count = 1}, (char[]){"data: sk-a\n\n"}, 12), 12);
}

static int estimate(const Terms *terms, Style style, const char *json, Estimate *ret) {
    _cleanup_free_ char *body = xstrdup(json);

    for (char *quote; (quote = strchr(body, '\''));)
        *quote = '"';
    return estimate_request(style, terms, body, strlen(body), 0, ret, &failure);
}

TEST(the_worst_case_covers_all_that_a_request_can_ask_for) {
    static const struct {
        Style style;
        const char *body;
        uint64_t input, output;
    } cases[] = {
        {STYLE_MESSAGES, "{'model':'m-1','max_tokens':5}", 30 + 64, 5000},
        {STYLE_CHAT, "{'model':'m-1','max_tokens':null}", 33 + 64, 70000},
        {STYLE_CHAT, "{'model':'m-1','n':3,'max_tokens':1,'max_completion_tokens':2}", 62 + 64, 6000},
        {STYLE_MESSAGES, "{'model':'m-1','messages':[{'content':[{'type':'image'}]}]}", 5000, 70000},
        {STYLE_RESPONSES, "{'model':'m-1','conversation':'c','max_tokens':1}", 5000, 70000},
        {STYLE_RESPONSES, "{'model':'m-1','conversation':{'id':'c'}}", 5000, 70000},
        {STYLE_RESPONSES, "{'model':'m-1','conversation':null}", 35 + 64, 70000},
    };
    _cleanup_(terms_done) Terms terms = given_terms();
    Estimate worst;

    ARRAY_FOREACH(item, cases, ELEMENTSOF(cases)) {
        assert_ok(estimate(&terms, item->style, item->body, &worst));
        assert_int_equal(worst.input_money, item->input);
        assert_int_equal(worst.output_money, item->output);
    }

    assert_string_equal(terms_find_price(&terms, "m-large-2")->model, "m-large*");
    assert_refused(estimate(&terms, STYLE_CHAT, "{'model':'m-1','mod\\u0065l':'m-large'}", &worst), -ENOTSUP, "twice");
    assert_refused(estimate(&terms, STYLE_CHAT, "{'model':'m-1','max_tokens':1,'max_tokens':null}", &worst), -ENOTSUP,
                   "twice");
    assert_refused(estimate(&terms, STYLE_CHAT, "{'model':'m-1','max_tokens':1e5}", &worst), -ENOTSUP, "whole numbers");
    assert_refused(estimate(&terms, STYLE_CHAT, "{'model':'m-1'} {}", &worst), -ENOTSUP, "not JSON");
}

static uint64_t charge(const char *stream, size_t piece, bool is_whole) {
    _cleanup_(meter_done) Meter meter = {.style = STYLE_MESSAGES, .is_stream = true};
    _cleanup_(terms_done) Terms terms = given_terms();

    for (size_t at = 0; at < strlen(stream); at += piece)
        meter_feed(&meter, stream + at, MIN(piece, strlen(stream) - at));
    return meter_charge(&meter, &terms, &(Estimate){.price = terms.prices, .input_money = 500, .output_money = 90000},
                        is_whole);
}

#define START "event: x\r\ndata: {\"message\": {\"usage\": {\"input_tokens\": 20, \"output_tokens\": 1}}}\r\n\r\n"
#define DELTA(count) "data:{\"usage\": {\"output_tokens\": " #count "}}\n\n"
#define QUOTED "data: {\"delta\": {\"text\": \"\\n\\ndata: {}\", \"usage\": {\"output_tokens\": 0}}}\n\n"

TEST(running_totals_replace_each_other_and_what_is_unreported_is_charged_in_full) {
    for (size_t piece = 1; piece < 200; piece += 9) {
        assert_int_equal(charge(START DELTA(4) DELTA(7) QUOTED, piece, true), 7020);
        assert_int_equal(charge(START DELTA(4), piece, false), 90020);
        assert_int_equal(charge(START, piece, true), 90020);
        assert_int_equal(charge("data: nonsense\n\n", piece, true), 90500);
    }
}

TEST(embeddings_cost_their_input_alone) {
    static const char reply[] = "{\"data\": [], \"usage\": {\"prompt_tokens\": 8, \"total_tokens\": 8}}";
    _cleanup_(meter_done) Meter meter = {.style = style_of("POST", "/v1/embeddings")};
    _cleanup_(terms_done) Terms terms = given_terms();
    Estimate worst;

    assert_ok(estimate(&terms, meter.style, "{'model':'m-1','input':['a']}", &worst));
    assert_int_equal(worst.output_money, 0);

    meter_feed(&meter, reply, strlen(reply));
    assert_int_equal(meter_charge(&meter, &terms, &worst, true), 8);
}

static unsigned next_random(unsigned *state, unsigned bound) {
    return (unsigned)rand_r(state) % bound;
}

/* A save may reach the disk at any moment between its start and its answer. */
TEST(no_order_of_requests_saves_and_crashes_spends_more_than_the_limit) {
    for (unsigned seed = 0; seed < 300; seed++) {
        uint64_t billed = 0, flying[64];
        Cost disk = {0}, writing = {0};
        Budget budget = {.limit = {{COST_MAX, COST_MAX, 5000}}};
        unsigned random_state = seed, count = 0;
        bool is_saving = false;

        for (int step = 0; step < 3000; step++) {
            unsigned choice = next_random(&random_state, 200);
            Cost cost = {.of[COST_MONEY] = 1 + next_random(&random_state, 40)};

            if (choice < 80 && count < ELEMENTSOF(flying) &&
                budget_check(&budget, &cost, &(CostKind){0}) == AFFORDABLE) {
                budget_reserve(&budget, &cost);
                billed += flying[count++] = cost.of[COST_MONEY];
            } else if (choice >= 80 && choice < 140 && count > 0) {
                uint64_t reserved = flying[--count], spent = MIN(reserved, cost.of[COST_MONEY]);

                budget_settle(&budget, &(Cost){.of[COST_MONEY] = reserved}, &(Cost){.of[COST_MONEY] = spent});
                billed -= reserved - spent;
            } else if (choice >= 140 && choice < 170 && !TAKE_VALUE(is_saving, true)) {
                budget.wanted = choice < 150 ? (Cost){0} : budget.wanted;
                writing = budget_start_saving(&budget);
            } else if (choice >= 170 && choice < 199 && is_saving) {
                disk = writing;
                if (!(is_saving = choice < 180))
                    budget_finish_saving(&budget);
            } else if (choice == 199) {
                budget = budget_resume(&disk);
                budget.limit = (Cost){{COST_MAX, COST_MAX, 5000}};
                is_saving = false;
                count = 0;
            }
            require(billed <= disk.of[COST_MONEY] && disk.of[COST_MONEY] <= 5000);
        }
        require(billed > 2000);
    }
}

TEST(a_token_is_good_for_one_key_secret_task_and_time) {
    TokenKey key = {.mac = {1}, .time_offset = UINT32_MAX - 5}, other = {{2}, UINT32_MAX - 5};
    _cleanup_free_ char *text = task_token_make(&key, SANDBOX, "command", "model", 100 * USEC_PER_SEC);
    TaskToken token, changed;

    require(task_token_parse(text, &token) && task_token_is_for(&token, &key, "model"));
    require(!task_token_is_for(&token, &other, "model") && !task_token_is_for(&token, &key, "git"));
    require(!task_token_has_expired(&token, &key, 99 * USEC_PER_SEC) &&
            task_token_has_expired(&token, &key, 100 * USEC_PER_SEC));

    changed = token;
    changed.expiry++;
    token.task.hex[0] = 'x';
    require(!task_token_is_for(&changed, &key, "model") && !task_token_is_for(&token, &key, "model"));
}

static bool start_task(StoredAccount *account, const char *id, TaskSpec__Kind kind, usec_t timeout) {
    TaskRequest request = TASK_REQUEST__INIT;
    TaskSpec spec = TASK_SPEC__INIT;

    spec.kind = kind;
    spec.timeout_usec = timeout;
    request.id = (char *)id;
    request.start = &spec;
    return stored_account_take_request(account, &request, 0);
}

TEST(the_host_ends_the_tokens_of_a_guest_that_says_nothing) {
    Id timed = id_random(), attached = id_random(), detached = id_random();
    StoredAccount *account;

    assert_ok(stored_account_load(SANDBOX, &account, &failure));
    stored_account_set_allowance(account, &(Allowance)ALLOWANCE__INIT, NULL);
    require(start_task(account, timed.hex, TASK_SPEC__KIND__DETACH, USEC_PER_SEC) &&
            start_task(account, attached.hex, TASK_SPEC__KIND__COMMAND, 0));
    require(start_task(account, detached.hex, TASK_SPEC__KIND__DETACH, 0) &&
            !start_task(account, id_random().hex, TASK_SPEC__KIND__LOGS, 0));

    require(!stored_account_end_overdue(account, USEC_PER_SEC) && stored_account_end_overdue(account, USEC_PER_MINUTE));
    require(!start_task(account, timed.hex, TASK_SPEC__KIND__DETACH, 0) &&
            !stored_account_end_task(account, timed.hex));
    require(stored_account_end_overdue(account, TASK_ABANDONED_USEC) &&
            !stored_account_end_task(account, attached.hex));

    for (size_t running = 1; running < TOKEN_HOLDERS_MAX; running++)
        require(start_task(account, id_random().hex, TASK_SPEC__KIND__COMMAND, 0));
    require(!start_task(account, id_random().hex, TASK_SPEC__KIND__COMMAND, 0) &&
            stored_account_end_task(account, detached.hex));
    stored_account_free(account);
}
