#include "node-agent/guest/workload.h"

#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/machine/workload.h"
#include "node-agent/guest/command.h"
#include "node-agent/guest/credentials.h"
#include "node-agent/guest/jobs.h"

static json_t *workload;
static Health health;
static usec_t probe_usec = UINT64_MAX;
static bool has_passed;
static unsigned failures;

/* Each is a job that is named after its key. */
static bool start(const char *key, usec_t timeout, bool awaited, void (*on_end)(uint32_t)) {
    _cleanup_close_ int console_fd = -1;
    _cleanup_vector_ Vector argv = {0};
    TaskSpec spec = TASK_SPEC__INIT;
    Error error;

    JSON_FOREACH(word, json_object_get(workload, key))
        vector_push(&argv, text_or(json_string_value(word), ""));
    if (argv.count == 0 || job_is_running(key))
        return false;

    spec.argv = (char **)argv.items;
    spec.n_argv = argv.count;
    spec.timeout_usec = timeout;
    if (job_start(key, &spec, awaited, on_end, &error) >= 0)
        return true;

    console_fd = open("/dev/console", O_WRONLY | O_NOCTTY | O_CLOEXEC);
    dprintf(console_fd, "%s: %s\n", key, error.message);
    return false;
}

void workload_start(const char *text) {
    const char *name;
    json_t *value;

    workload = text[0] ? json_loads(text, 0, NULL) : NULL;
    json_object_foreach(json_object_get(workload, WORKLOAD_ENVIRONMENT), name, value)
        vector_push(&sandbox_environment, xasprintf("%s=%s", name, text_or(json_string_value(value), "")));

    if (!start(WORKLOAD_COMMAND, 0, false, NULL))
        credentials_end(WORKLOAD_COMMAND);
    if (json_object_get(workload, WORKLOAD_HEALTH)) {
        health = HEALTH__HEALTH_STARTING;
        probe_usec = 0;
    }
}

void workload_prepare_to_stop(void) {
    start(WORKLOAD_PRE_STOP, 0, true, NULL);
}

static void take_probe(uint32_t exit_status) {
    has_passed |= exit_status == 0;
    failures = exit_status == 0 ? 0 : failures + 1;

    if (failures == 0)
        health = HEALTH__HEALTHY;
    else if (failures >= (has_passed ? HEALTH_FAILURES : HEALTH_FAILURES_AT_START))
        health = HEALTH__UNHEALTHY;

    probe_usec =
        now_monotonic() + (failures > 0 && health != HEALTH__UNHEALTHY ? HEALTH_RETRY_USEC : HEALTH_INTERVAL_USEC);
}

usec_t workload_probe(usec_t now) {
    if (now >= probe_usec) {
        probe_usec = UINT64_MAX;
        if (!start(WORKLOAD_HEALTH, HEALTH_TIMEOUT_USEC, false, take_probe))
            take_probe(1);
    }
    return probe_usec;
}

void workload_probe_afresh(void) {
    if (health != HEALTH__HEALTHY)
        return;

    health = HEALTH__HEALTH_STARTING;
    if (probe_usec != UINT64_MAX)
        probe_usec = 0;
}

Health workload_health(void) {
    return health;
}
