/* Alarms. */
#include "coordinator/api/api.h"

static int compare_latest_first(const void *a, const void *b) {
    return CMP(((const Alarm *)b)->last_usec, ((const Alarm *)a)->last_usec);
}

static int list_alarms(Request *request) {
    _cleanup_vector_ Vector alarms = map_values(&request->api->fleet->alarms);
    json_t *list = json_array();

    vector_sort(&alarms, compare_latest_first);
    VECTOR_FOREACH(const Alarm, alarm, &alarms)
        json_array_append_new(
            list, JSON_OBJECT({"kind", json_text(alarm_kind_names[alarm->kind])},
                              {"sandbox", json_text(alarm->sandbox)}, {"node", json_text(alarm->node)},
                              {"detail", json_text(alarm->detail)}, {"count", json_count(alarm->count)},
                              {"first", json_time(alarm->first_usec)}, {"last", json_time(alarm->last_usec)}));
    return request_reply(request, 200, JSON_OBJECT({"alarms", list}));
}

const Route alarm_routes[] = {
    {"GET", "/v1/alarms", FOR_VIEWERS, list_alarms},
    {0},
};
