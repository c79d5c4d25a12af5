#include "coordinator/link/listener.h"

#include "coordinator/link/inbox.h"
#include "coordinator/link/updates.h"

/* Long enough for the nodes to be sent the news of a rotation, on the connections that they have. */
#define REKEYING_USEC (100 * USEC_PER_MSEC)

static bool admits(const char *key, void *userdata) {
    return hub_find_node(userdata, key);
}

static void rekey(void *userdata) {
    Hub *hub = userdata;

    port_change_key(&hub->port, &hub->secret_key);
}

void listener_change_key(Hub *hub, const LinkKey *secret_key) {
    if (memcmp(&hub->secret_key, secret_key, sizeof(LinkKey)) != 0)
        watch_arm(&hub->rekeying, REKEYING_USEC);
    hub->secret_key = *secret_key;
}

int listener_open(Hub *hub, const Address *address, const LinkKey *secret_key, Error *error) {
    hub->secret_key = *secret_key;
    hub->port = (Port){
        .server = {.message_size_max = TO_COORDINATOR_SIZE_MAX, .admits = admits, .userdata = hub},
        .on_message = inbox_take_message,
        .node_count = &hub->fleet->nodes.count,
    };
    return port_open(&hub->port, address, secret_key, error);
}

void listener_start(Hub *hub, sd_event *event) {
    updates_start(hub);
    MAP_FOREACH(Node, node, &hub->fleet->nodes) {
        node->heard_usec = now_monotonic();
        node->heartbeat_usec = inbox_choose_heartbeat(hub);
    }

    watch_timer(&hub->rekeying, event, rekey, hub);
    port_start(&hub->port, event);
}
