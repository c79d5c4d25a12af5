#include "coordinator/fleet/workload.h"

#include "coordinator/access/caller.h"
#include "lib/base/text.h"
#include "lib/machine/environment.h"
#include "lib/machine/workload.h"

/* Not json_texts(), which would flatten a script's line breaks. */
static void add_command(json_t *workload, const char *key, const Vector *arguments) {
    json_t *list;

    if (arguments->count == 0)
        return;

    list = json_array();
    VECTOR_FOREACH(const char, argument, arguments)
        json_array_append_new(list, json_string(argument));
    json_object_set_new(workload, key, list);
}

int workload_format(const WorkloadRequest *request, char **ret, Error *error) {
    _cleanup_json_ json_t *workload = json_object();
    _cleanup_free_ char *text = NULL;
    int r;

    r = environment_check(request->environment, error);
    if (r < 0)
        return r;

    add_command(workload, WORKLOAD_COMMAND, &request->command);
    add_command(workload, WORKLOAD_HEALTH, &request->health);
    add_command(workload, WORKLOAD_PRE_STOP, &request->pre_stop);
    if (json_object_size(request->environment) > 0)
        json_object_set(workload, WORKLOAD_ENVIRONMENT, request->environment);

    text = json_object_size(workload) > 0
               ? must(json_dumps(workload, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENSURE_ASCII))
               : xstrdup("");
    if (strlen(text) > WORKLOAD_SIZE_MAX)
        return error_set(error, -EINVAL, "the command, probe, hook and environment come to more than the limit of %s",
                         FORMAT_SIZE(WORKLOAD_SIZE_MAX));

    *ret = TAKE_PTR(text);
    return 0;
}
