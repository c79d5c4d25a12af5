/* What travels with a sandbox beside its disk: its checkpoint's name, its stand-in addresses, what it has spent, and
 * the tokens and certificates that its processes know. */
#pragma once

#include "node-agent/agent/gateway/broker-control.h"
#include "node-agent/agent/sandbox/journal.h"
#include "proto/relocation.pb-c.h"

/* -EAGAIN until the broker has closed its ledger. */
int luggage_pack(BrokerControl *broker, const Journal *journal, const Rounds *rounds, Luggage **ret, Error *error);

/* Checks another node's luggage, and makes it this one's. `journal` has the order and the workload, and gets the rest.
 */
int luggage_accept(const BrokerControl *broker, const Rounds *rounds, Luggage *luggage, Journal *journal, Error *error);

/* Writes all that, and then renames the partial disk. It is slow. */
int luggage_store(const Luggage *luggage, const Journal *journal, const char *partial_disk, Error *error);
