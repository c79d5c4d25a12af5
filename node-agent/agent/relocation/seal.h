/* Seals a cargo between two nodes' link keys. It is for luggage, which has keys and a ledger in it that whoever carries
 * it must neither read nor change. `peer` is the other node's key, as text. */
#pragma once

#include "lib/link/link.h"
#include "proto/relocation.pb-c.h"

/* Empty if `peer` is no key. */
Buffer cargo_seal(const Cargo *cargo, const LinkKey *secret, const char *peer);

/* NULL unless that node has sealed it. */
Cargo *cargo_open(ProtobufCBinaryData sealed, const LinkKey *secret, const char *peer);
