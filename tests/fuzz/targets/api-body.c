/* The body of an API request: through a table with each type of field, and then through the readers that routes hand
 * their texts to. A secret's terms must come back from their normal form. */
#include "coordinator/fleet/selector.h"
#include "coordinator/rollout/shares.h"
#include "coordinator/rollout/windows.h"
#include "lib/base/schema.h"
#include "lib/secret/secret.h"
#include "tests/fuzz/target.h"

typedef struct Body {
    const char *name, *text;
    Vector list;
    json_t *mapping, *terms;
    int choice;
    bool flag;
    uint64_t count, size, duration, seconds, money;
} Body;

static const Field fields[] = {
    {"name", FIELD_NAME, offsetof(Body, name)},
    {"text", FIELD_TEXT, offsetof(Body, text), .max = SELECTOR_LENGTH_MAX},
    {"list", FIELD_LIST, offsetof(Body, list), .max = WINDOW_LENGTH_MAX},
    {"mapping", FIELD_MAPPING, offsetof(Body, mapping)},
    {"terms", FIELD_OBJECT, offsetof(Body, terms)},
    {"choice", FIELD_CHOICE, offsetof(Body, choice), .choices = (const char *const[]){"one", "two", NULL}},
    {"flag", FIELD_BOOL, offsetof(Body, flag)},
    {"count", FIELD_COUNT, offsetof(Body, count), .max = MIB},
    {"size", FIELD_SIZE, offsetof(Body, size), .max = GIB},
    {"duration", FIELD_DURATION, offsetof(Body, duration), .max = USEC_PER_DAY},
    {"seconds", FIELD_SECONDS, offsetof(Body, seconds), .max = USEC_PER_DAY},
    {"money", FIELD_BILLIONTHS, offsetof(Body, money), .max = GIB},
    {0},
};

static void read_text(const char *text) {
    Waves waves;
    Error error;

    parse_time(text, &(usec_t){0});
    if (selector_check(text, &error) >= 0)
        selector_matches(text, "{\"team\": \"search\"}");
    if (waves_parse(text, &waves, &error) >= 0)
        promise(wave_size(&waves, 0, 1000) <= 1000 && wave_size(&waves, waves.count - 1, 1000) == 1000);
}

static void read_terms(json_t *given) {
    _cleanup_(terms_done) Terms terms = {0}, again = {0};
    _cleanup_json_ json_t *normal = NULL;
    _cleanup_free_ char *text = NULL;
    Error error;

    if (terms_read(&(Document){"the request", given}, &terms, &error) < 0)
        return;

    normal = terms_describe(&terms);
    text = json_format(normal, false);
    promise(terms_parse(text, &again, &error) >= 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_(document_done) Document document = {"the request"};
    const usec_t now = 20000 * USEC_PER_DAY;
    _cleanup_free_ char *windows = NULL;
    Body body = {.text = ""};
    Error error;

    if (json_parse(document.name, (const char *)data, size, &document.root, &error) >= 0 &&
        schema_read(&document, fields, &body, &error) >= 0) {
        promise(body.count <= MIB && MAX(body.size, body.money) <= GIB &&
                MAX(body.duration, body.seconds) <= USEC_PER_DAY);
        read_text(body.text);
        if (body.terms)
            read_terms(body.terms);
        if (windows_join(&body.list, &windows, &error) >= 0)
            promise(windows_next_open(windows, now) >= now);
    }
    vector_done(&body.list);
    return 0;
}
