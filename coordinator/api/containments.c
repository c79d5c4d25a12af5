/* Containing whatever is exposed to a CVE, at once. */
#include "coordinator/fleet/containment.h"

#include "coordinator/api/api.h"
#include "coordinator/fleet/policies.h"
#include "lib/base/text.h"

#define CONTAINMENTS_MAX 1000

typedef struct Containing {
    Errand errand;
    const char *policy;
} Containing;

static json_t *describe_containment(const Request *request, const void *record) {
    const Containment *containment = record;

    return JSON_OBJECT({"cve", json_text(containment->cve)},
                       {"policy", json_text(streq(containment->policy, NO_ACCESS_POLICY) ? "" : containment->policy)},
                       {"author", json_text(containment->author)}, {"ordered", json_time(containment->ordered_usec)});
}

static int list_containments(Request *request) {
    const Fleet *fleet = request->api->fleet;
    _cleanup_vector_ Vector containments = map_values(&fleet->containments);
    json_t *list = json_array();
    uint64_t contained = 0;

    VECTOR_FOREACH(const Containment, containment, &containments)
        json_array_append_new(list, describe_containment(request, containment));
    MAP_FOREACH(const Sandbox, sandbox, &fleet->sandboxes)
        contained += sandbox->narrowed_policy != NULL;
    return request_reply(request, 200, JSON_OBJECT({"containments", list}, {"sandboxes", json_count(contained)}));
}

static void answer(void *userdata) {
    list_containments(userdata);
}

static int check_cve(Errand *errand) {
    Request *request = errand->request;
    const Knowledge *knowledge;

    return advisor_knowledge(request->api->advisor, &knowledge, &request->error)
               ?: knowledge_find(knowledge, request->parameter, &(const Cve *){NULL}, &request->error);
}

static int order(Errand *errand) {
    Request *request = errand->request;
    Fleet *fleet = request->api->fleet;
    Containment *old = map_get(&fleet->containments, request->parameter), *containment;

    if (!old && fleet->containments.count >= CONTAINMENTS_MAX)
        return error_set(&request->error, -EBUSY, "%d CVEs are contained, which is the limit", CONTAINMENTS_MAX);

    containment = new0(Containment);
    *containment = (Containment){xstrdup(request->parameter), xstrdup(((Containing *)errand)->policy),
                                 xstrdup(request->caller.name), now_realtime()};
    fleet_add(fleet, RECORD_CONTAINMENT, containment);
    record_free(RECORD_CONTAINMENT, old);
    deadlines_review(request->api->deadlines, answer, request);
    return 0;
}

static int read_id(Request *request) {
    char id[CVE_ID_SIZE];
    int r = cve_id_parse(request->parameter, id, &request->error);

    if (r >= 0)
        string_replace(&request->parameter, id);
    return r;
}

static int contain(Request *request) {
    static const Field fields[] = {{"policy", FIELD_NAME, offsetof(Containing, policy)}, {0}};
    Containing containing = {{request, check_cve, .finish = order}};
    int r;

    r = read_id(request) ?: request_read_body(request, fields, &containing);
    if (r >= 0 && containing.policy)
        r = policy_find(request->api->fleet, containing.policy, &(StoredPolicy *){NULL}, &request->error);
    if (r < 0)
        return r;

    containing.policy = containing.policy ?: request->api->deadlines->rules->policy ?: NO_ACCESS_POLICY;
    return request_ask_advisor(xmemdup(&containing, sizeof(containing)));
}

static int lift(Request *request) {
    Containment *containment;
    int r = read_id(request);

    if (r < 0)
        return r;

    containment = map_get(&request->api->fleet->containments, request->parameter);
    if (!containment)
        return error_set(&request->error, -ENOENT, "nobody has ordered %s contained", request->parameter);

    fleet_delete(request->api->fleet, RECORD_CONTAINMENT, containment);
    deadlines_review(request->api->deadlines, answer, request);
    return 0;
}

const Route containment_routes[] = {
    {"GET", "/v1/containments", FOR_VIEWERS, list_containments, .is_bulk = true},
    {"PUT", "/v1/containments/*", FOR_OPERATORS, contain},
    {"DELETE", "/v1/containments/*", FOR_OPERATORS, lift},
    {0},
};
