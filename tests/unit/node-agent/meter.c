#include "node-agent/gateway/broker/meter.h"
#include "tests/unit/test.h"

/* In billionths, a token of model m costs 10 in, 100 out, 12 to write to the cache and 1 to read from it. */
static Terms given_terms(void) {
    _cleanup_(document_done) Document document = {
        .name = "terms",
        .root =
            given_json("{'variable': 'K', 'hosts': ['example.com'], 'free_fields': ['harmless'], 'prices': {"
                       "'m': {'input': 0.01, 'output': 0.1, 'cache_write': 0.012, 'cache_read': 0.001, 'context': 5000,"
                       "      'max_output': 70},"
                       "'dear': {'input': 0.1, 'output': 1, 'cache_write': 0.1, 'context': 5000, 'max_output': 70},"
                       "'wide': {'input': 0.01, 'output': 0.1, 'cache_write': 0.01, 'cache_read': 0.001},"
                       "'tiered': {'input': 0.01, 'output': 0.1, 'cache_read': 0.001, 'long_context': 100,"
                       "           'long_input': 0.03, 'long_output': 0.4}}}")};
    _cleanup_(terms_done) Terms given = {0};
    _cleanup_json_ json_t *stored = NULL;
    Terms terms;

    /* As a broker gets them. */
    assert_ok(terms_read(&document, &given, &failure));
    stored = terms_describe(&given);
    assert_ok(terms_read(&(Document){.name = "terms", .root = stored}, &terms, &failure));
    return terms;
}

static char *with_quotes(const char *text) {
    char *copy = xstrdup(text);

    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return copy;
}

/* `fields` are added to a request for 5 tokens of model m, which is padded to 2000 bytes. */
static int estimate(const Terms *terms, Style style, const char *fields, Estimate *ret) {
    _cleanup_free_ char *text = xasprintf("{'model':'m','max_tokens':5,'max_output_tokens':5,%-1949s}", fields);
    _cleanup_free_ char *body = with_quotes(text);

    assert_int_equal(strlen(body), 2000);
    return estimate_request(style, terms, body, strlen(body), 0, ret, &failure);
}

static uint64_t set_aside(Style style, const char *fields) {
    _cleanup_(terms_done) Terms terms = given_terms();
    Estimate worst;

    assert_ok(estimate(&terms, style, fields, &worst));
    return estimate_total(&worst);
}

#define BY_ITS_BYTES (2064 * 12 + 500)
#define BY_THE_CONTEXT (5000 * 12 + 500)

TEST(stored_or_unknown_input_is_set_aside_as_the_whole_context) {
    assert_int_equal(set_aside(STYLE_MESSAGES, "'thread':{'type':'create'}"), BY_ITS_BYTES);
    assert_int_equal(set_aside(STYLE_MESSAGES, "'thread':{'type':'continue','previous_message_id':'m'}"),
                     5000 * 20 + 500);
    assert_int_equal(set_aside(STYLE_CHAT, "'messages':[{'role':'user','content':'a','attachment':'file-1'}]"),
                     BY_THE_CONTEXT);
    assert_int_equal(set_aside(STYLE_CHAT, "'messages':[{'role':'user','content':'a','harmless':1,'parsed':null}]"),
                     BY_ITS_BYTES);
}

TEST(dearer_caches_and_regions_are_set_aside) {
    assert_int_equal(set_aside(STYLE_RESPONSES, "'input':'a'"), BY_ITS_BYTES);
    assert_int_equal(set_aside(STYLE_MESSAGES, "'system':[{'type':'text','cache_control':{'ttl':'1h'}}]"),
                     2064 * 20 + 500);
    assert_int_equal(set_aside(STYLE_MESSAGES, "'inference_geo':'us'"), (BY_ITS_BYTES * 11 + 9) / 10);
}

TEST(compaction_and_fallbacks_are_set_aside) {
    _cleanup_(terms_done) Terms terms = given_terms();
    Estimate worst;

    assert_int_equal(set_aside(STYLE_MESSAGES, "'context_management':{'edits':[{'type':'compact_20260112'}]}"),
                     (2064 * 12 + 7000) + (2134 * 12 + 500));
    assert_int_equal(set_aside(STYLE_MESSAGES, "'fallbacks':[{'model':'dear','max_tokens':9},{'model':'m'}]"),
                     BY_ITS_BYTES + (2069 * 100 + 9000) + (2078 * 12 + 500));

    assert_refused(estimate(&terms, STYLE_MESSAGES, "'fallbacks':'default'", &worst), -ENOTSUP, "claude-*");
    string_replace(&terms.prices[1].model, "claude-*");
    assert_ok(estimate(&terms, STYLE_MESSAGES, "'fallbacks':'default'", &worst));
    assert_int_equal(worst.further_money, (2069 + 2074 + 2079) * 100 + 3 * 5000);
}

TEST(what_is_not_known_to_be_bounded_is_refused_by_name) {
    static const struct {
        const char *fields, *words;
    } cases[] = {
        {"'input':[{'type':'additional_tools','tools':[{'type':'web_search'}]}]", "web_search"},
        {"'input':[{'type':'tool_search_output','tools':[{'type':'mcp'}]}]", "mcp"},
        {"'messages':[{'content':[{'type':'tool_addition','tool':{'definition':{'type':'advisor_20260301'}}}]}]",
         "advisor"},
        {"'messages':[{'content':[{'type':'tool_addition','tool':{'type':'mcp_tool_reference'}}]}]", "mcp_tool"},
        {"'messages':[{'content':[{'tool_changes':[{'tool':{'definition':{'type':'web_fetch_1'}}}]}]}]", "web_fetch"},
        {"'tools':[{'type':'namespace','tools':[{'type':'code_interpreter'}]}]", "code_interpreter"},
        {"'tools':[{'type':'function','execution':'client'},{'type':'tool_search'}]", "tool_search"},
        {"'tools':[{'type':'bash_code_execution'}]", "bash_code_execution"},
        {"'multi_agent':{'enabled':true}", "multi_agent"},
        {"'container':'c'", "container"},
        {"'reasoning':{'mode':'pro'}", "pro"},
        {"'input':[{'type':'video'}]", "video"},
        {"'messages':[{'audio':{'id':'a'}}]", "audio"},
        {"'turbo':0", "turbo"},
        {"'turbo':{}", "turbo"},
        {"'thinking':{'type':'adaptive','passes':[4]}", "passes"},
        {"'context_management':{'edits':[{'type':'rewrite_20270101'}]}", "rewrite"},
        {"'fallbacks':[{'model':'other'}]", "no price"},
        {"'fallbacks':[{'model':'m','speed':'fast'}]", "fast"},
        {"'fallbacks':[{'model':'m','model':'dear'}]", "twice"},
        {"'fallbacks':[{},{},{},{},{},{},{},{},{}]", "limit of 8"},
    };
    _cleanup_(terms_done) Terms terms = given_terms();
    Estimate worst;

    ARRAY_FOREACH(item, cases, ELEMENTSOF(cases))
        assert_refused(estimate(&terms, STYLE_RESPONSES, item->fields, &worst), -ENOTSUP, item->words);
    assert_int_equal(set_aside(STYLE_CHAT, "'harmless':{'a':1},'turbo':null,'background':false"), BY_ITS_BYTES);
}

TEST(the_requests_of_coding_agents_pass) {
    assert_int_equal(
        set_aside(
            STYLE_MESSAGES,
            "'stream':true,'metadata':{'user_id':'u'},'thinking':{'type':'adaptive'},'output_config':{'effort':'high'},"
            "'safeguards':[{'type':'a'}],'context_management':{'edits':[{'type':'clear_thinking_20251015','keep':'all'}"
            "]},"
            "'system':[{'type':'text','text':'a','cache_control':{'type':'ephemeral','scope':'global'}}],"
            "'messages':[{'role':'assistant','content':[{'type':'thinking','thinking':'a','signature':'s'},"
            "{'type':'tool_use','id':'t','name':'Read','input':{'type':'video','tools':[{'type':'mcp'}]}}]},"
            "{'role':'user','content':[{'type':'tool_result','tool_use_id':'t','content':[{'type':'text','text':'a'}]}]"
            "}]"),
        BY_ITS_BYTES);
    assert_int_equal(
        set_aside(
            STYLE_RESPONSES,
            "'instructions':'a','tool_choice':'auto','parallel_tool_calls':true,'store':false,'stream':true,"
            "'reasoning':{'effort':'medium','summary':'auto'},'include':['reasoning.encrypted_content'],"
            "'prompt_cache_key':'k','text':{'verbosity':'low'},'client_metadata':{'a':'b'},"
            "'tools':[{'type':'function','name':'f','strict':false,'parameters':{'type':'object'}},"
            "{'type':'tool_search','execution':'client'},{'type':'namespace','name':'n','tools':[{'type':'custom'}]}],"
            "'input':[{'type':'additional_tools','role':'developer','tools':[{'type':'custom','name':'apply_patch'}]},"
            "{'type':'reasoning','summary':[],'encrypted_content':'e'},{'type':'custom_tool_call','input':'a'}]"),
        BY_THE_CONTEXT);
}

TEST(calls_that_cost_nothing_are_known_and_no_other_path_passes_for_one) {
    assert_int_equal(style_of("GET", "/v1/models/gpt-4.1?beta=true"), STYLE_FREE);
    assert_int_equal(style_of("GET", "/gateway/v1/responses/resp_1/input_items"), STYLE_FREE);
    assert_int_equal(style_of("POST", "/v1/models/m"), STYLE_UNKNOWN);
    assert_int_equal(style_of("GET", "/v1/models/.."), STYLE_UNKNOWN);
    assert_int_equal(style_of("GET", "/v1/models/a%2Fb"), STYLE_UNKNOWN);
    assert_int_equal(style_of("GET", "/v1/models/m/run"), STYLE_UNKNOWN);
}

#define WORST 1000000000

typedef struct Reply {
    Style style;
    const char *text; /* a stream, if it starts with "data:" */
    uint64_t money;
    bool is_estimate, is_cut, has_no_budget;
    const char *model;
} Reply;

static void check_charges(const Reply *replies, size_t count) {
    _cleanup_(terms_done) Terms terms = given_terms();

    ARRAY_FOREACH(reply, replies, count) {
        _cleanup_free_ char *text = with_quotes(reply->text);
        _cleanup_(meter_done)
            Meter meter = {.style = reply->style, .is_stream = startswith(text, "data:"), .request_bytes = 30};
        Estimate worst = {.price = terms_find_price(&terms, text_or(reply->model, "m")),
                          .input_money = WORST / 2,
                          .output_money = WORST / 2};
        uint64_t money;

        for (size_t i = 0; text[i]; i++)
            meter_feed(&meter, text + i, 1);
        money = meter_charge(&meter, &terms, reply->has_no_budget ? &(Estimate){0} : &worst, !reply->is_cut);
        if (money != reply->money || meter.is_estimate != reply->is_estimate)
            test_fail(__FILE__, __LINE__, "%s cost %" PRIu64 ", estimate %d", text, money, meter.is_estimate);
    }
}

#define COUNTS "'input_tokens':20,'output_tokens':3"
#define COMPACTED \
    "'iterations':[{'type':'compaction','input_tokens':900,'output_tokens':50},{'type':'message'," COUNTS "}]"
#define START "data:{'type':'message_start','message':{'model':'m','usage':{'input_tokens':20,'output_tokens':1}}}\n\n"
#define TEXT "data:{'type':'content_block_delta','delta':{'text':'Hello there'}}\n\n"
#define OVERLOADED "data:{'type':'error','error':{'type':'overloaded_error'}}\n\n"

TEST(each_iteration_is_charged_once_at_its_own_models_price) {
    static const Reply replies[] = {
        {STYLE_MESSAGES, "{'usage':{" COUNTS "," COMPACTED "}}", 14000 + 500},
        {STYLE_MESSAGES, START "data:{'usage':{" COMPACTED "}}\n\ndata:{'usage':{" COMPACTED "," COUNTS "}}\n\n",
         14500},
        {STYLE_MESSAGES, "{'usage':{" COUNTS ",'iterations':[{'type':'message','model':'m-1'," COUNTS "}]}}", 500},
        {STYLE_MESSAGES,
         "{'usage':{" COUNTS ",'iterations':[{'type':'message','model':'m','input_tokens':20},"
         "{'type':'fallback_message','model':'dear'," COUNTS "}]}}",
         200 + 5000},
        {STYLE_MESSAGES, "{'usage':{" COUNTS ",'iterations':[{'type':'fallback_message','model':'new'," COUNTS "}]}}",
         WORST, .is_estimate = true},
    };

    check_charges(replies, ELEMENTSOF(replies));
}

TEST(cache_writes_long_contexts_and_regions_are_charged_at_their_prices) {
    static const Reply replies[] = {
        {STYLE_RESPONSES, "{'usage':{" COUNTS ",'input_tokens_details':{'cached_tokens':5,'cache_write_tokens':10}}}",
         50 + 5 + 120 + 300},
        {STYLE_CHAT, "{'usage':{'prompt_tokens':272000,'completion_tokens':2}}", 2720000 + 200, .model = "wide"},
        {STYLE_CHAT,
         "{'usage':{'prompt_tokens':272001,'completion_tokens':2,'prompt_tokens_details':{'cached_tokens':1}}}",
         5440000 + 2 + 300, .model = "wide"},
        {STYLE_MESSAGES, "{'usage':{" COUNTS ",'cache_read_input_tokens':81}}", 600 + 243 + 1200, .model = "tiered"},
        {STYLE_MESSAGES,
         "{'usage':{" COUNTS ",'cache_creation_input_tokens':3,'cache_creation':{'ephemeral_1h_input_tokens':2}}}",
         500 + 12 + 40},
        {STYLE_MESSAGES, "{'usage':{" COUNTS ",'inference_geo':'us'}}", 550},
        {STYLE_CHAT, "{'usage':{'prompt_tokens':20,'completion_tokens':3,'total_tokens':30}}", 200 + 1000},
    };
    _cleanup_(terms_done) Terms terms = given_terms();
    _cleanup_free_ char *body = with_quotes("{'model':'wide','max_output_tokens':2,'previous_response_id':'r'}");
    Estimate worst;

    check_charges(replies, ELEMENTSOF(replies));
    assert_ok(estimate_request(STYLE_RESPONSES, &terms, body, strlen(body), 0, &worst, &failure));
    assert_int_equal(estimate_total(&worst), 1050000 * 20 + 300);
}

TEST(usage_that_is_not_known_to_be_free_is_charged_the_worst_case) {
    static const Reply replies[] = {
        {STYLE_MESSAGES,
         "{'usage':{" COUNTS
         ",'server_tool_use':{'web_search_requests':0},'new':null,'harmless':7,'service_tier':'standard'}}",
         500},
        {STYLE_MESSAGES, "{'usage':{" COUNTS ",'server_tool_use':{'web_search_requests':1}}}", WORST,
         .is_estimate = true},
        {STYLE_MESSAGES, "{'usage':{" COUNTS ",'speed':'fast'}}", WORST, .is_estimate = true},
        {STYLE_RESPONSES, "{'service_tier':'priority','usage':{" COUNTS "}}", WORST, .is_estimate = true},
        {STYLE_RESPONSES, "{'usage':{" COUNTS ",'output_tokens_details':{'audio_tokens':2}}}", WORST,
         .is_estimate = true},
        {STYLE_MESSAGES, "{'usage':{" COUNTS ",'cache_read_input_tokens':1e9}}", WORST, .is_estimate = true},
    };

    check_charges(replies, ELEMENTSOF(replies));
}

TEST(an_error_before_any_output_costs_what_was_reported) {
    static const Reply replies[] = {
        {STYLE_MESSAGES, OVERLOADED, 0},
        {STYLE_MESSAGES, START OVERLOADED, 300},
        {STYLE_CHAT, "data:{'choices':[{'delta':{'role':'assistant','content':''}}]}\n\ndata:{'error':{}}\n\n", 0},
        {STYLE_RESPONSES, "data:{'type':'response.failed','response':{'usage':null}}\n\n", 0},
        {STYLE_MESSAGES, START TEXT OVERLOADED, 200 + WORST / 2, .is_estimate = true},
        {STYLE_RESPONSES, "data:{'item':{'type':'reasoning'}}\n\ndata:{'type':'error'}\n\n", WORST,
         .is_estimate = true},
    };

    check_charges(replies, ELEMENTSOF(replies));
}

TEST(with_no_budget_what_is_not_reported_is_estimated_and_marked) {
    static const Reply replies[] = {
        {STYLE_MESSAGES, START TEXT, 200 + 1100, .is_estimate = true, .is_cut = true, .has_no_budget = true},
        {STYLE_CHAT, "data:{'model':'m','choices':[{'delta':{'content':'Hello'}}]}\n\n", 300 + 500, .is_estimate = true,
         .has_no_budget = true},
        {STYLE_RESPONSES, "", 3000, .is_estimate = true, .is_cut = true, .has_no_budget = true},
        {STYLE_MESSAGES, "{'model':'new','usage':{" COUNTS "}}", 5000, .is_estimate = true, .has_no_budget = true},
        {STYLE_UNKNOWN, "", 0, .is_estimate = true, .has_no_budget = true},
        {STYLE_MESSAGES, "{'model':'m','usage':{" COUNTS "}}", 500, .has_no_budget = true},
    };

    check_charges(replies, ELEMENTSOF(replies));
}
