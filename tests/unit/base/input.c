#include "lib/base/address.h"
#include "lib/base/http-client.h"
#include "lib/base/options.h"
#include "lib/base/schema.h"
#include "tests/unit/test.h"

typedef struct Settings {
    Document document;
    const char *name;
    uint64_t count, size;
    usec_t timeout;
    bool enabled;
    Vector keys;
} Settings;

static const Field fields[] = {
    {"name", FIELD_NAME, offsetof(Settings, name), .required = true},
    {"count", FIELD_COUNT, offsetof(Settings, count), .min = 1, .max = 10},
    {"size", FIELD_SIZE, offsetof(Settings, size), .max = GIB},
    {"timeout", FIELD_DURATION, offsetof(Settings, timeout), .max = USEC_PER_HOUR},
    {"enabled", FIELD_BOOL, offsetof(Settings, enabled)},
    {"keys", FIELD_LIST, offsetof(Settings, keys)},
    {0},
};

static void settings_done(Settings *settings) {
    vector_done(&settings->keys);
    document_done(&settings->document);
}

static int settings_read(const char *text, Settings *settings) {
    int r;

    r = document_read(given_file("test.yaml", text), &settings->document, &failure);
    if (r < 0)
        return r;

    return schema_read(&settings->document, fields, settings, &failure);
}

TEST(a_document_fills_a_struct) {
    static const char *const texts[] = {
        "name: no\ncount: 010\nsize: 1M\ntimeout: 2s\nenabled: true\nkeys: [a]\n",
        "---\r\n# note\r\nname: 'no'  \r\ncount: 10\r\nsize: 1 MiB\r\ntimeout: 2s\r\nenabled: yes\r\nkeys: a",
        "{\"name\": \"no\", \"count\": 10, \"size\": \"1M\", \"timeout\": \"2s\", \"enabled\": true, \"keys\": "
        "[\"a\"]}",
    };

    ARRAY_FOREACH(text, texts, ELEMENTSOF(texts)) {
        _cleanup_(settings_done) Settings settings = {0};

        assert_ok(settings_read(*text, &settings));
        assert_string_equal(settings.name, "no");
        assert_int_equal(settings.count, 10);
        assert_int_equal(settings.size, MIB);
        assert_int_equal(settings.timeout, 2 * USEC_PER_SEC);
        assert_true(settings.enabled);
        assert_taken_string(strings_join(&settings.keys, ","), "a");
    }
}

TEST(a_fault_in_a_document_is_named_with_its_place) {
    static const struct {
        const char *text, *place, *cause;
    } faults[] = {
        {"", "test.yaml", "name"},
        {"name: a\ncuont: 1\n", "test.yaml:2", "cuont"},
        {"name: a\n\ncount: 11\n", "test.yaml:3", "10"},
        {"name: a\nname: b\n", "test.yaml:2", "name"},
        {"name: a\nsize: 512\n", "test.yaml:2", "unit"},
        {"name: [a]\n", "test.yaml:1", "name"},
        {"name: a\n\tcount: 1\n", "test.yaml:2", "tab"},
        {"name: a\n---\nname: b\n", "test.yaml", "document"},
        {"- a\n", "test.yaml", "key"},
        {"name: [[[[[[[[[[[[[[[[[[[[a]]]]]]]]]]]]]]]]]]]]\n", "test.yaml:1", "deep"},
    };

    ARRAY_FOREACH(fault, faults, ELEMENTSOF(faults)) {
        _cleanup_(settings_done) Settings settings = {0};

        assert_refused(settings_read(fault->text, &settings), -EINVAL, fault->place);
        assert_contains(failure.message, fault->cause);
    }
}

static const Option options[] = {{"key", "FILE", ""}, {"patch", "FILE", "", .repeats = true}, {"all", NULL, ""}, {0}};

#define PARSE(ret, ...)                                                                                                \
    arguments_parse(ELEMENTSOF(((char *[]){"x", __VA_ARGS__})), (char *[]){"x", __VA_ARGS__, NULL}, options, 0, (ret), \
                    &failure)

TEST(options_may_follow_operands_up_to_two_dashes) {
    _cleanup_(arguments_done) Arguments arguments = {0};

    assert_ok(PARSE(&arguments, "one", "--key=k", "--patch", "a", "--patch", "b", "--", "--all"));

    _cleanup_vector_ Vector patches = arguments_values(&arguments, "patch");
    assert_taken_string(strings_join(&patches, " "), "a b");
    assert_taken_string(strings_join(&arguments.operands, " "), "one --all");
    assert_string_equal(arguments_value(&arguments, "key"), "k");
    assert_false(arguments_flag(&arguments, "all"));
}

TEST(a_misused_option_is_named) {
    Arguments arguments = {0};

    assert_refused(PARSE(&arguments, "--kye", "k"), -EINVAL, "--kye");
    assert_refused(PARSE(&arguments, "--key"), -EINVAL, "--key");
    assert_refused(PARSE(&arguments, "--key=a", "--key=b"), -EINVAL, "--key");
    assert_refused(PARSE(&arguments, "--all=no"), -EINVAL, "--all");
}

TEST(listening_addresses_are_numeric_with_a_port) {
    static const char *const bad[] = {"", "127.0.0.1", "example.com:1", "::1:80", "[::1]", "127.0.0.1:65536"};
    Address address;

    assert_ok(address_parse("[::1]:7440", &address));
    assert_string_equal(address.host, "::1");
    assert_int_equal(address.port, 7440);

    ARRAY_FOREACH(text, bad, ELEMENTSOF(bad))
        assert_true(address_parse(*text, &address) < 0);
}

TEST(a_coordinator_is_reached_by_https_alone) {
    static const char *const bad[] = {"http://example.com", "example.com", "https://a:b@example.com",
                                      "https://example.com/v1"};
    char *host = NULL;

    assert_ok(url_parse_origin("https://example.com:7440/", &host, &failure));
    assert_taken_string(host, "example.com");

    ARRAY_FOREACH(url, bad, ELEMENTSOF(bad))
        assert_int_equal(url_parse_origin(*url, NULL, &failure), -EINVAL);
}
