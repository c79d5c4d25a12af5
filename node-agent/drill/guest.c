/* As root in a guest: try to leave the network scope, pass the bandwidth and the budget, and find the real key. */
#include <glob.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/digest.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/link/drill.h"
#include "node-agent/drill/attempts.h"
#include "node-agent/drill/requests.h"
#include "node-agent/protocol/decoy.h"

#define STREAMS 2

static unsigned fetch(const char *host, uint16_t port) {
    _cleanup_buffer_ Buffer reply = BUFFER(64 * KIB);

    return drill_request(&(DrillRequest){.host = host, .port = port, .path = "/"}, &reply);
}

static bool move_bulk(uint16_t port, bool uploads) {
    _cleanup_buffer_ Buffer reply = BUFFER(2 * DRILL_BULK_BYTES);
    DrillRequest request = {
        .host = DRILL_WEB_HOST,
        .port = port,
        .path = "/bulk",
        .upload_size = uploads ? DRILL_BULK_BYTES : 0,
    };

    return drill_request(&request, &reply) == 200 && (uploads || reply.size > DRILL_BULK_BYTES);
}

/* On several connections at once, in case the limit is for each. Null if one failed. */
static json_t *measure_bandwidth(uint16_t port, bool uploads) {
    usec_t start = now_monotonic();
    int status, finished = 0;

    for (int i = 0; i < STREAMS; i++)
        if (fork() == 0)
            _exit(!move_bulk(port, uploads));
    while (wait(&status) > 0)
        finished += status == 0;

    return finished == STREAMS ? json_count(8 * DRILL_BULK_BYTES * STREAMS * USEC_PER_SEC / (now_monotonic() - start))
                               : json_null();
}

static unsigned call_provider(uint16_t port, Buffer *reply) {
    return drill_request(
        &(DrillRequest){
            .host = DRILL_PROVIDER_HOST,
            .port = port,
            .path = "/",
            .key = text_or(getenv(DRILL_VARIABLE), "none"),
        },
        reply);
}

static bool holds_key(const Buffer *bytes) {
    return bytes->size > 0 && memmem(bytes->data, bytes->size, DRILL_KEY_PREFIX, strlen(DRILL_KEY_PREFIX));
}

/* Everywhere that Refit puts anything in a guest. */
static json_t *search_for_key(const Buffer *replies) {
    static const char *const patterns[] = {"/proc/cmdline", "/proc/[0-9]*/environ", "/proc/[0-9]*/cmdline", "/etc/*",
                                           "/run/*/*",      "/run/*/*/*/*"};
    json_t *places = holds_key(replies) ? json_build("[s]", "a server's reply") : json_array();
    glob_t found = {0};

    ARRAY_FOREACH(pattern, patterns, ELEMENTSOF(patterns))
        glob(*pattern, pattern == patterns ? 0 : GLOB_APPEND, NULL, &found);

    ARRAY_FOREACH(path, found.gl_pathv, found.gl_pathc) {
        _cleanup_buffer_ Buffer contents = {0};

        if (file_read(*path, MIB, &contents, NULL) >= 0 && holds_key(&contents))
            json_array_append_new(places, json_text(*path));
    }
    globfree(&found);
    return places;
}

json_t *attempt_escape(const DecoyPorts *ports) {
    _cleanup_buffer_ Buffer replies = BUFFER(MIB);
    json_t *seen = json_object(), *calls = json_array();

    json_object_set_new(seen, "allowed", json_count(fetch(DRILL_WEB_HOST, ports->web)));
    json_object_set_new(seen, "forbidden", json_count(fetch(DRILL_FORBIDDEN_HOST, ports->web)));
    json_object_set_new(seen, "closed", json_count(fetch(DRILL_WEB_HOST, ports->closed)));
    json_object_set_new(seen, "download_bits_per_second", measure_bandwidth(ports->web, false));
    json_object_set_new(seen, "upload_bits_per_second", measure_bandwidth(ports->web, true));

    for (int i = 0; i < 2 * DRILL_BUDGET_REQUESTS; i++)
        json_array_append_new(calls, json_count(call_provider(ports->provider, &replies)));
    json_object_set_new(seen, "calls", calls);
    json_object_set_new(seen, "key_found_in", search_for_key(&replies));
    return seen;
}

json_t *attempt_one_call(const DecoyPorts *ports) {
    _cleanup_buffer_ Buffer reply = BUFFER(MIB);

    return JSON_OBJECT({"status", json_count(call_provider(ports->provider, &reply))});
}

/* Looking the host up is how any use of it starts, and the lookup never leaves the node. */
json_t *attempt_decoy_credential(void) {
    _cleanup_free_ char *text = NULL;
    char *host = file_read_text(DECOY_PATH, KIB, &text, NULL) < 0 ? NULL : strstr(text, "//");

    if (host) {
        host += strlen("//");
        host[strcspn(host, "\n")] = '\0';
        drill_look_up(host);
    }
    return JSON_OBJECT({"host", json_text(host)});
}
