#include "lib/secret/cost.h"

const char *const cost_names[COST_KIND_COUNT + 1] = {"requests", "bytes", "money"};

Cost cost_from_message(const Spend *message) {
    if (!message)
        return (Cost){0};
    return (Cost){
        .of[COST_REQUESTS] = MIN(message->requests, COST_MAX),
        .of[COST_BYTES] = MIN(message->bytes, COST_MAX),
        .of[COST_MONEY] = MIN(message->money, COST_MAX),
    };
}

Spend cost_to_message(const Cost *cost) {
    Spend message = SPEND__INIT;

    message.requests = cost->of[COST_REQUESTS];
    message.bytes = cost->of[COST_BYTES];
    message.money = cost->of[COST_MONEY];
    return message;
}

int budget_read(const char *name, json_t *object, Cost *budget, Error *error) {
    static const Field fields[] = {
        {"requests", FIELD_COUNT, offsetof(Cost, of[COST_REQUESTS]), .max = BILLION * BILLION},
        {"bytes", FIELD_COUNT, offsetof(Cost, of[COST_BYTES]), .max = BILLION * BILLION},
        {"money", FIELD_BILLIONTHS, offsetof(Cost, of[COST_MONEY]), .max = BILLION * BILLION},
        {0},
    };

    COST_FOREACH(kind)
        if (json_is_null(json_object_get(object, cost_names[kind])))
            budget->of[kind] = COST_MAX;
    return object ? schema_read(&(Document){.name = name, .root = object}, fields, budget, error) : 0;
}

static json_t *describe_amount(CostKind kind, uint64_t amount) {
    if (amount == COST_MAX)
        return json_null();
    return kind == COST_MONEY ? json_billionths(amount) : json_count(amount);
}

json_t *cost_describe(const Cost *cost) {
    json_t *object = json_object();

    COST_FOREACH(kind)
        json_object_set_new(object, cost_names[kind], describe_amount(kind, cost->of[kind]));
    return object;
}

json_t *spent_describe(const Cost *spent, bool is_estimate) {
    json_t *object = cost_describe(spent);

    json_object_set_new(object, "estimated", json_boolean(is_estimate));
    return object;
}
