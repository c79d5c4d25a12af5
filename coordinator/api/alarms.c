/* Alarms. */
#include "coordinator/access/alarms.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/lists.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"

#define SUBJECT_LENGTH_MAX 128
#define DETAIL_LENGTH_MAX (2 * ERROR_MESSAGE_SIZE)

static json_t *describe_alarm(const Request *request, const void *record) {
    const Alarm *alarm = record;

    return JSON_OBJECT({"kind", json_text(alarm_kind_names[alarm->kind])}, {"subject", json_text(alarm->subject)},
                       {"sandbox", json_text(alarm->sandbox)}, {"node", json_text(alarm->node)},
                       {"detail", json_text(alarm->detail)}, {"count", json_count(alarm->count)},
                       {"drill", json_boolean(alarm->is_drill)}, {"first", json_time(alarm->first_usec)},
                       {"last", json_time(alarm->last_usec)});
}

static int list_alarms(Request *request) {
    _cleanup_(keyed_list_done) KeyedList list = {0};

    MAP_FOREACH(const Alarm, alarm, &request->api->fleet->alarms)
        keyed_list_add(&list, xasprintf(KEY_NUMBER "%s", ~alarm->last_usec, alarm->id), alarm);
    return request_reply_list(request, "alarms", &list.records, describe_alarm);
}

typedef struct AlarmBody {
    int kind;
    const char *subject, *detail;
} AlarmBody;

static int raise_alarm(Request *request) {
    static const Field fields[] = {
        {"kind", FIELD_CHOICE, offsetof(AlarmBody, kind), .required = true,
         .choices = alarm_kind_names + ALARM_AUTOPILOT_FAILED},
        {"subject", FIELD_TEXT, offsetof(AlarmBody, subject), .required = true, .max = SUBJECT_LENGTH_MAX},
        {"detail", FIELD_TEXT, offsetof(AlarmBody, detail), .required = true, .max = DETAIL_LENGTH_MAX},
        {0},
    };
    AlarmBody body = {0};
    int r;

    r = request_read_body(request, fields, &body);
    if (r < 0)
        return r;

    r = alarm_report(request->api->fleet, &request->caller, (AlarmKind)(ALARM_AUTOPILOT_FAILED + body.kind),
                     body.subject, body.detail, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 201, JSON_OBJECT({"name", json_text(body.subject)}));
}

const Route alarm_routes[] = {
    {"GET", "/v1/alarms", MAY_READ_FLEET, list_alarms, QUERY(PAGING, "kind", "sandbox", "node"), .is_bulk = true},
    {"POST", "/v1/alarms", MAY_OPERATE, raise_alarm},
    {0},
};
