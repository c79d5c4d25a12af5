/* When the coordinator's TLS key is replaced, the old key signs the new one's pin. Whoever knows only an old pin can
 * follow that chain to the current one, so the chain is public, and may be fetched from a server that is not yet
 * trusted. */
#pragma once

#include "lib/base/json.h"
#include "lib/client/token.h"

#define SUCCESSION_PATH "/succession.json"

/* `chain` is a list. The certificate and the key are the old ones, as PEM. */
int succession_extend(json_t *chain, const char *certificate, const char *key, const Pin *next, Error *error);

/* False if the chain leads nowhere from that pin. */
bool succession_follow(const json_t *chain, Pin *pin);
