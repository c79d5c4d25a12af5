#include "coordinator/link/exhibits.h"

#include "coordinator/incident/quarantine.h"
#include "lib/base/text.h"

int exhibit_read(NodeRequests *requests, Sandbox *sandbox, const char *exhibit, uint64_t offset, PendingCall *call) {
    NodeRequest request = NODE_REQUEST__INIT;
    bool is_disk = streq(exhibit, "disk");
    int r;

    if (!is_disk && !streq(exhibit, "console"))
        return error_set(call->error, -ENOENT, "a sandbox's exhibits are its disk and its console");

    r = quarantine_check_collection(call->caller, sandbox, call->error);
    if (r < 0)
        return r;

    request.kind = is_disk ? NODE_REQUEST__KIND__READ_DISK : NODE_REQUEST__KIND__READ_CONSOLE;
    request.sandbox = sandbox->id;
    request.offset = offset;
    r = node_request_send(requests, sandbox->placement.node, request, call);
    if (r < 0)
        return r;

    quarantine_note_collection(requests->hub->fleet, call->caller, sandbox, exhibit, offset);
    return 0;
}
