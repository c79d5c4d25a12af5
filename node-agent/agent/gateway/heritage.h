/* Lets processes that have moved here go on with the tokens and the CA that they know from another node. That node
 * hands on the key to this one sandbox's tokens, and a certificate for the hosts of its secrets, but never its seed or
 * its CA. */
#pragma once

#include "node-agent/agent/gateway/stored-account.h"

#define CARRIED_CERTIFICATES_MAX 8

/* `authority` is this node's CA with its key, and `certificate` without. `*ret` is NULL if the sandbox has no
 * processes. */
int heritage_bequeath(const StoredAccount *account, const char *seed, const char *authority, const char *certificate,
                      Heritage **ret, Error *error);

/* Ties each part to this node's own of that kind, and sets the tokens' clock to this host's. */
void heritage_adopt(Heritage *heritage, const char *seed, const char *certificate, usec_t sender_clock);

/* Drops the parts that are tied to a seed or a CA that has been replaced. Takes NULL. */
void heritage_review(Heritage *heritage, const char *seed, const char *certificate);

/* All the CAs that the guest is to trust, as PEM. `heritage` may be NULL. */
char *heritage_list_authorities(const Heritage *heritage, const char *certificate);
