#include "coordinator/api/fairness.h"

#include "coordinator/access/load.h"

static_assert(2 * TASKS_IN_ALL_MAX <= CALLER_CONNECTIONS_IN_ALL_MAX,
              "each task needs a connection for its output and one for its input");
static_assert(CALLER_CONNECTIONS_IN_ALL_MAX + 2 * API_STRANGERS_MAX < HTTP_CONNECTIONS_MAX,
              "the server can always accept one more connection");

void fairness_note_stranger(Api *api, HttpRequest *http) {
    usec_t now = now_monotonic();

    http_expel(http);
    if (throttle_is_open(&api->stranger_requests, now))
        throttle_charge(&api->stranger_requests, 1, STRANGER_REQUESTS_PER_SECOND, now);
    else
        http_delay_response(http);
}

static void give_back(void *userdata) {
    _cleanup_free_ Slice *slice = userdata;

    load_give_back(slice);
}

static int take(Request *request, LoadKind kind, uint64_t amount, Slice **ret) {
    Slice slice;
    int r;

    r = load_take(request->api->fleet, &request->caller, kind, amount, &slice, &request->error);
    if (r < 0)
        return r;

    *ret = xmemdup(&slice, sizeof(slice));
    return 0;
}

static int admit_connection(Request *request) {
    Slice *slice;

    if (http_is_admitted(request->http))
        return 0;

    /* Nothing has been done for the request yet, so this is one that a client may simply send again. */
    if (take(request, LOAD_CONNECTIONS, 1, &slice) < 0)
        return -ETOOMANYREFS;

    http_admit(request->http, give_back, slice);
    return 0;
}

int fairness_admit(Request *request) {
    bool is_follow_up = request->route && request->route->is_follow_up;
    int r;

    r = admit_connection(request);
    if (r < 0)
        return r;

    return load_count_request(request->api->fleet, &request->caller, is_follow_up, &request->error);
}

int fairness_accept_body(Request *request, uint64_t limit, bool to_file) {
    uint64_t size = http_expected_size(request->http, limit);
    Slice *slice;
    int r;

    if (size > 0 && size <= limit) {
        r = take(request, to_file ? LOAD_UPLOADS : LOAD_BODY_BYTES, to_file ? 1 : size, &slice);
        if (r < 0)
            return r;

        http_on_released(request->http, give_back, slice);
    }
    return http_accept_body(request->http, limit, to_file, &request->error);
}
