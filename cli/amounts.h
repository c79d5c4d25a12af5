/* Budgets and prices as people type them: "money=5,requests=100". Each gives NULL if it cannot read the text. */
#pragma once

#include "lib/base/json.h"

#define BUDGET_FORM "limits such as money=5,requests=1000,bytes=2G, where \"none\" lifts a limit"
#define PRICE_FORM "a model, named once, and its prices, such as 'MODEL,input=3,output=15', for a million tokens"

json_t *amounts_read_budget(const char *text);

/* An object with a key for each model. */
json_t *amounts_read_prices(const Vector *texts);

/* Formats a budget, a price or spending as it would be typed. Leaves out what is null. */
char *amounts_format(json_t *amounts);
