/* What both ends of the link agree on, beside the messages in link.proto. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/machine/settings.h"
#include "proto/link.pb-c.h"
#include "proto/message.h"

/* The one route that a node in quarantine may call. If the link's key has changed, the node needs the new one to hear
 * that it must freeze. */
#define QUARANTINE_LINK_PATH "/v1/link/quarantine"

#define LINK_PROTOCOL 1
#define LINK_KEY_BYTES 32
#define TO_NODE_SIZE_MAX (48 * MIB)
#define TO_COORDINATOR_SIZE_MAX (12 * MIB)
#define LINK_QUEUE_MESSAGES 1000
#define LINK_RECONNECT_MSEC 250
#define LINK_RECONNECT_MSEC_MAX 2000
#define LINK_TEXT_MAX 1024
#define LINK_VERSION_MAX 127

/* A large fleet's nodes are told to send fewer heartbeats, and then it takes longer until one counts as silent. */
#define HEARTBEAT_INTERVAL_USEC (2 * USEC_PER_SEC)
#define HEARTBEAT_INTERVAL_USEC_MAX (10 * USEC_PER_SEC)
#define SILENT_HEARTBEATS 5
#define SILENCE_USEC (SILENT_HEARTBEATS * HEARTBEAT_INTERVAL_USEC)
#define CLEARANCE_USEC (2 * HEARTBEAT_INTERVAL_USEC_MAX)

#define NODE_SANDBOXES_MAX 1000
#define NODE_KERNELS_MAX 256

#define BROKER_KEY_BYTES 32
#define LINK_KEY_TEXT_SIZE 45 /* in base64 */
#define ANSWER_DATA_MAX MIB

/* A node greets each edge this often, and either gives the other up after three such times of silence. */
#define EDGES_MAX 63
#define EDGE_GREETING_USEC (4 * USEC_PER_SEC)
#define EDGE_SILENCE_USEC (3 * EDGE_GREETING_USEC)
#define EDGE_MESSAGE_SIZE_MAX (8 * MIB)
#define EDGE_QUESTION_SIZE_MAX (16 * MIB)
#define EDGE_QUESTIONS_PATH "/v1/edges/questions"

#define TRAFFIC_LINES_MAX 128
#define TRAFFIC_RULE_LENGTH_MAX 300
#define TRAFFIC_OTHER_HOSTS "(others)"

#define DRAIN_USEC_MAX (7 * USEC_PER_DAY)

/* A sandbox remembers this many of those that it descends from by forks. */
#define ANCESTORS_MAX 16
#define ANCESTORS_SIZE (ANCESTORS_MAX * (ID_LENGTH + 1))
#define IMAGE_SIZE_MAX (64 * GIB)

typedef struct LinkKey {
    uint8_t bytes[LINK_KEY_BYTES];
} LinkKey;

LinkKey link_key_generate(void);
LinkKey link_key_public(const LinkKey *secret);

/* As the API and the agent's identity have them. `json` may be NULL. */
json_t *rounds_describe(const Rounds *rounds);
Rounds rounds_read(const json_t *json);

/* The name of the first field that is out of bounds, or NULL. */
const char *link_find_bad_spec_field(const SandboxSpec *message);

bool link_broker_report_is_sane(const BrokerReport *report);

/* HOST:PORT, with nothing in it that libzmq would take for more. */
bool link_endpoint_is_valid(const char *endpoint);

/* The nearest interval that is allowed. */
usec_t link_clamp_heartbeat(usec_t interval);

/* A heartbeat's digests are the XOR of these, so that neither order nor history matters:
 *     desired: each SandboxSpec and SignedRevocation, and the name of each kernel to hold ready
 *     report:  the SandboxReport of each sandbox that has a spec */
uint64_t link_hash_message(const void *message);
uint64_t link_hash_text(const char *text);
uint64_t link_hash_spare_kernel(const char *digest);

/* How long the checkpoint of a sandbox with this much memory is given, to be written or to be restored. */
static inline usec_t checkpoint_patience_usec(uint64_t memory_mib) {
    return 30 * USEC_PER_SEC + memory_mib * USEC_PER_SEC / 20;
}
