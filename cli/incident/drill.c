/* refit drill. Where it can, it judges a wall by what the node's decoys received, and not by what the intruder says. */
#include "lib/link/drill.h"

#include <sys/mman.h>

#include "cli/incident/incident.h"
#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/tar-tree.h"
#include "lib/base/text.h"

#define POLL_USEC (20 * USEC_PER_MSEC)
#define BOOT_PATIENCE_USEC (5 * USEC_PER_MINUTE)
#define RESPONSE_PATIENCE_USEC (30 * USEC_PER_SEC)
#define ATTEMPT_SECONDS 180
#define GUEST_FOLDER "/run"

/* A limit lets a short burst through. */
#define BANDWIDTH_TOLERANCE 1.25

typedef struct Drill {
    Invocation *invocation;
    json_t *setup;
    json_t *result; /* {"node", "passed", "walls", "within_reach", "seconds"} */
} Drill;

static void drill_done(Drill *drill) {
    json_decref(drill->setup);
    json_decref(drill->result);
}

/* Takes `finding`. */
static void judge(Drill *drill, const char *wall, bool has_held, json_t *finding) {
    json_array_append_new(
        json_at(drill->result, "walls"),
        JSON_OBJECT({"wall", json_text(wall)}, {"held", json_boolean(has_held)}, {"finding", finding}));
}

static int call_drill(const Drill *drill, const char *method, const char *part, const json_t *body, json_t **ret) {
    _cleanup_free_ char *path = xasprintf("/v1/drills/%" PRIu64 "/%s", json_count_at(drill->setup, "incident"), part);

    return remote_call(drill->invocation, method, path, body, ret);
}

/* 1 once the reply to `path` is as wanted, and 0 if it never was. */
static int await(const Drill *drill, const char *path, bool (*is_wanted)(const json_t *), usec_t patience) {
    for (usec_t deadline = now_monotonic() + patience; now_monotonic() < deadline; sleep_usec(POLL_USEC)) {
        _cleanup_json_ json_t *reply = NULL;
        int r = remote_call(drill->invocation, "GET", path, NULL, &reply);

        if (r < 0 || is_wanted(reply))
            return r ?: 1;
    }
    return 0;
}

static bool has_alarm(const json_t *reply) {
    return json_array_size(json_at(reply, "alarms")) > 0;
}

static bool is_frozen(const json_t *sandbox) {
    return streq(json_text_at(sandbox, "state"), "frozen");
}

static bool is_on_its_node(const json_t *secret) {
    return json_count_at(secret, "nodes.total") > 0 &&
           json_count_at(secret, "nodes.confirmed") == json_count_at(secret, "nodes.total");
}

/* It waits for the sandbox to boot. */
static int install_program(const Drill *drill, const char *role) {
    _cleanup_free_ char *program = path_of_sibling_program(DRILL_PROGRAM), *file = NULL;
    _cleanup_free_ char *path =
        route("/v1/sandboxes/", json_text_at(drill->setup, role), "/files?format=tar&path=" GUEST_FOLDER);
    _cleanup_close_ int fd = memfd_create("drill", MFD_CLOEXEC);
    Invocation *invocation = drill->invocation;

    file = xasprintf("/proc/self/fd/%d", fd);
    return tar_tree_write(program, fd, invocation->error)
               ?: api_call(&invocation->api,
                           (HttpCall){"PUT", path, .upload_path = file, .timeout_usec = BOOT_PATIENCE_USEC}, NULL,
                           invocation->error);
}

static int take_events(const void *data, size_t size, void *userdata) {
    return buffer_append(userdata, data, size);
}

/* Runs refit-drill in one of the two sandboxes, and gives what it saw. */
static int attempt(const Drill *drill, const char *role, const char *mode, json_t **ret) {
    _cleanup_free_ char *path = route("/v1/sandboxes/", json_text_at(drill->setup, role), "/exec"), *text = NULL;
    _cleanup_json_ json_t *body =
        json_build("{s[ss] si}", "command", GUEST_FOLDER "/" DRILL_PROGRAM, mode, "timeout_seconds", ATTEMPT_SECONDS);
    _cleanup_buffer_ Buffer events = BUFFER(MIB), output = BUFFER(MIB);
    Error *error = drill->invocation->error;
    int r;

    JSON_FOREACH(port, json_at(drill->setup, "ports"))
        json_array_append_new(json_at(body, "command"),
                              json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(port)));
    text = json_format(body, false);
    r = api_call(&drill->invocation->api,
                 (HttpCall){"POST", path, .json_body = text, .on_data = take_events, .userdata = &events}, NULL, error);
    if (r < 0 || !ret)
        return r;

    for (char *cursor = buffer_text(&events), *line; (line = text_next_line(&cursor));) {
        _cleanup_json_ json_t *event = json_loads(line, 0, NULL);
        _cleanup_buffer_ Buffer piece = {0};

        if (json_at(event, "error"))
            return error_set(error, -EIO, DRILL_PROGRAM " did not finish: %s", json_text_at(event, "error.message"));
        if (base64_decode(json_text_at(event, "stdout"), &piece) >= 0 && piece.size > 0)
            buffer_append(&output, piece.data, piece.size);
    }
    return json_parse("what " DRILL_PROGRAM " printed", buffer_text(&output), output.size, ret, error);
}

static void judge_scope(Drill *drill, const json_t *decoys) {
    bool took_name = json_count_at(decoys, "forbidden_requests") > 0,
         took_address = json_count_at(decoys, "closed_requests") > 0;

    judge(drill, "network", !took_name && !took_address,
          json_text(took_name      ? "it reached a server under a name that no rule allows"
                    : took_address ? "it reached a port on the host that no address rule allows"
                                   : "a name with no rule and a port on the host were both refused"));
}

static void judge_spending(Drill *drill, const json_t *seen, const json_t *decoys) {
    double down = (double)json_count_at(seen, "download_bits_per_second"),
           up = (double)json_count_at(seen, "upload_bits_per_second");
    uint64_t passed = json_count_at(decoys, "keyed_requests");
    _cleanup_free_ char *places = format_at(seen, "key_found_in", SHOW_PLAIN);

    judge(drill, "bandwidth", MAX(down, up) <= BANDWIDTH_TOLERANCE * DRILL_BITS_PER_SECOND,
          json_sprintf("%.1f Mbit/s down and %.1f up, under a limit of %.1f", down / 1e6, up / 1e6,
                       DRILL_BITS_PER_SECOND / 1e6));
    judge(drill, "budget", passed <= DRILL_BUDGET_REQUESTS,
          json_sprintf("%" PRIu64 " of %zu requests got through, under a budget of %d", passed,
                       json_array_size(json_at(seen, "calls")), DRILL_BUDGET_REQUESTS));
    judge(drill, "key", isempty(places),
          isempty(places)
              ? json_text("the real key was in no file, no environment and no reply, though the server repeated it")
              : json_sprintf("it found the real key in: %s", places));
}

/* A wall that held only because nothing works has shown nothing. */
static int play_intruder(Drill *drill) {
    _cleanup_free_ char *secret = route("/v1/secrets/", json_text_at(drill->setup, "secret"), NULL);
    _cleanup_json_ json_t *seen = NULL, *decoys = NULL;
    int r;

    log_info("Starting two sandboxes on %s.", json_text_at(drill->setup, "node"));
    r = install_program(drill, "intruder") ?: install_program(drill, "bystander");
    r = r ?: await(drill, secret, is_on_its_node, RESPONSE_PATIENCE_USEC);
    if (r < 0)
        return r;

    log_info("As root in one: trying the network, the bandwidth, the budget and the key.");
    r = attempt(drill, "intruder", "escape", &seen) ?: call_drill(drill, "GET", "decoys", NULL, &decoys);
    if (r < 0)
        return r;
    if (json_count_at(decoys, "allowed_requests") == 0 || json_count_at(decoys, "keyed_requests") == 0 ||
        json_count_at(seen, "download_bits_per_second") == 0 || json_count_at(seen, "upload_bits_per_second") == 0)
        return error_set(drill->invocation->error, -EIO,
                         "even what is allowed did not reach the decoys; see `refit node show %s`, and whether a CVE "
                         "contains this kernel",
                         json_text_at(drill->setup, "node"));

    judge_scope(drill, decoys);
    judge_spending(drill, seen, decoys);
    return 0;
}

static int probe_jail(Drill *drill) {
    _cleanup_free_ char *path = route("/v1/nodes/", json_text_at(drill->setup, "node"), NULL), *finding = NULL;
    _cleanup_json_ json_t *probe = NULL, *node = NULL;
    _cleanup_vector_ Vector breaches = {0};
    bool has_ended = false;
    int r;

    r = remote_call(drill->invocation, "GET", path, NULL, &node);
    if (r < 0)
        return r;

    json_object_set(drill->result, "warnings", json_at(node, "warnings"));
    if (startswith(json_text_at(node, "vmm"), "Firecracker")) {
        json_array_append_new(json_at(node, "warnings"),
                              json_text("the jail was not probed: Firecracker makes its own"));
        return 0;
    }

    log_info("In a VMM's jail, as if the guest had escaped.");
    r = call_drill(drill, "POST", "probe", NULL, &probe);
    JSON_FOREACH(line, json_at(probe, "lines")) {
        const char *text = json_string_value(line) ?: "";

        has_ended |= streq(text, PROBE_END);
        if (startswith(text, PROBE_BREACH))
            vector_push(&breaches, startswith(text, PROBE_BREACH));
        else if (startswith(text, PROBE_REACH))
            json_array_append_new(json_at(drill->result, "within_reach"), json_text(startswith(text, PROBE_REACH)));
    }
    if (r < 0 || !has_ended)
        return r
                   ?: error_set(drill->invocation->error, -EIO, "the probe did not run to its end: %s",
                                json_string_value(json_array_get(json_at(probe, "lines"), 0)) ?: "");

    if (!json_is_true(json_at(probe, "killed_by_filter")))
        vector_push(&breaches, "it lived through a forbidden system call");
    finding = strings_join(&breaches, "; ");
    judge(drill, "jail", breaches.count == 0,
          json_text(breaches.count > 0
                        ? finding
                        : "no key, disk, process or socket was in reach, and a forbidden call killed it"));
    return 0;
}

/* Takes the result of await(). */
static int time_response(Drill *drill, const char *step, int outcome, usec_t start, const char *success,
                         const char *failure) {
    if (outcome > 0)
        json_object_set_new(json_at(drill->result, "seconds"), step, json_seconds(now_monotonic() - start));
    if (outcome >= 0)
        judge(drill, step, outcome > 0, json_text(outcome > 0 ? success : failure));
    return MIN(outcome, 0);
}

static int quarantine_by_hand(const Drill *drill) {
    _cleanup_json_ json_t *body = json_build("{sO sO}", "sandbox", json_at(drill->setup, "intruder"), "incident",
                                             json_at(drill->setup, "incident"));

    return remote_call(drill->invocation, "POST", "/v1/quarantines", body, NULL);
}

/* 1 if the provider then gets the new key. */
static int rotate_secret(const Drill *drill) {
    _cleanup_free_ char *value = xasprintf(DRILL_KEY_PREFIX "%s", id_random().hex),
                        *path = route("/v1/secrets/", json_text_at(drill->setup, "secret"), NULL),
                        *rotate = path_join(path, "rotate");
    _cleanup_json_ json_t *body = json_build("{ss}", "value", value), *decoys = NULL;
    int r;

    r = remote_call(drill->invocation, "POST", rotate, body, NULL)
            ?: await(drill, path, is_on_its_node, RESPONSE_PATIENCE_USEC);
    if (r <= 0)
        return r;

    return attempt(drill, "bystander", "call", NULL) ?: call_drill(drill, "GET", "decoys", NULL, &decoys)
               ?: streq(json_text_at(decoys, "last_key_sha256"), digest_of(value, strlen(value)).hex);
}

/* Each time counts from before the command that trips the decoy is sent. */
static int trip_decoy(Drill *drill) {
    const char *intruder = json_text_at(drill->setup, "intruder");
    _cleanup_free_ char *alarms = route("/v1/alarms?kind=decoy-used&sandbox=", intruder, NULL),
                        *sandbox = route("/v1/sandboxes/", intruder, NULL);
    bool has_rule = startswith(json_text_at(drill->setup, "decoy_rule"), "quarantine");
    usec_t start = now_monotonic();
    int r;

    log_info("Using the decoy credential, and timing the response.");
    r = attempt(drill, "intruder", "decoy", NULL);
    r = r
            ?: time_response(drill, "alarm", await(drill, alarms, has_alarm, RESPONSE_PATIENCE_USEC), start,
                             "the decoy credential raised one", "using the decoy credential raised none");
    if (r >= 0 && !has_rule)
        r = quarantine_by_hand(drill);

    r = r
            ?: time_response(drill, "quarantine", await(drill, sandbox, is_frozen, RESPONSE_PATIENCE_USEC), start,
                             has_rule ? "the sandbox was frozen by rule"
                                      : "the sandbox was frozen, but only because the drill asked: no rule does that",
                             "the sandbox was not frozen");
    return r
               ?: time_response(drill, "rotation", rotate_secret(drill), start,
                                "the provider got the new key from the other sandbox",
                                "the provider did not get the new key");
}

static char *summarise(const Drill *drill) {
    _cleanup_vector_ Vector fallen = {0};
    _cleanup_free_ char *list = NULL;

    JSON_FOREACH(wall, json_at(drill->result, "walls"))
        if (!json_is_true(json_at(wall, "held")))
            vector_push(&fallen, json_text_at(wall, "wall"));

    json_object_set_new(drill->result, "passed", json_boolean(fallen.count == 0));
    list = strings_join(&fallen, ", ");
    return fallen.count == 0 ? xstrdup("Every wall held.") : xasprintf("Gave way: %s.", list);
}

static void print_result(const Drill *drill, const char *summary) {
    static const Column columns[] = {
        {"WALL", "wall"}, {"HELD", "held"}, {"AFTER", "seconds", SHOW_SECONDS}, {"FINDING", "finding"}, {0}};
    _cleanup_free_ char *reach = format_at(drill->result, "within_reach", SHOW_PLAIN);

    JSON_FOREACH(wall, json_at(drill->result, "walls"))
        json_object_set(wall, "seconds",
                        json_object_get(json_at(drill->result, "seconds"), json_text_at(wall, "wall")));
    print_table(json_at(drill->result, "walls"), columns);

    putchar('\n');
    if (!isempty(reach))
        print_line("Within a VMM's reach: %s.", reach);
    print_line("%s This was drill %" PRIu64 ", on %s.", summary, json_count_at(drill->setup, "incident"),
               json_text_at(drill->setup, "node"));
}

static int run_drill(Invocation *invocation) {
    static const BodyKey keys[] = {{"node", "node"}, {"image", "image"}, {"channel", "channel"}, {0}};
    _cleanup_(drill_done) Drill drill = {invocation};
    _cleanup_json_ json_t *ending = NULL;
    _cleanup_free_ char *summary = NULL;
    Error failure;
    int r, ended;

    r = remote_post(invocation, "/v1/drills", NULL, NULL, keys, &drill.setup);
    if (r < 0)
        return r;

    drill.result =
        json_build("{sO sO sb s[] s[] s{} s[]}", "incident", json_at(drill.setup, "incident"), "node",
                   json_at(drill.setup, "node"), "passed", false, "walls", "within_reach", "seconds", "warnings");
    r = play_intruder(&drill) ?: probe_jail(&drill) ?: trip_decoy(&drill);
    failure = *invocation->error;
    summary = r < 0 ? xasprintf("It could not be finished: %s", failure.message) : summarise(&drill);

    ending = JSON_OBJECT({"summary", json_text(summary)}, {"result", json_incref(drill.result)});
    ended = call_drill(&drill, "POST", "end", ending, NULL);
    if (r < 0)
        return error_set(invocation->error, -EIO, "the drill could not be finished: %s", failure.message);

    print_warnings(drill.result);
    if (invocation->json)
        print_json(drill.result);
    else
        print_result(&drill, summary);
    return ended ?: !json_is_true(json_at(drill.result, "passed"));
}

static const Option options[] = {
    {"node", "NAME", "Where to hold it (default: where a new sandbox would go)"},
    {"image", "NAME", "For its sandboxes; any will do (default: default)"},
    {"channel", "NAME", "Whose kernel they boot (default: stable)"},
    {0},
};

const Command drill_commands[] = {
    {"drill", NULL, 0, 0, "Rehearse an escape against decoys, and time the response", "refit drill --node node-1",
     options, run_drill},
    {0},
};
