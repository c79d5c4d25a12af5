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
#define BOOT_TIMEOUT_USEC (5 * USEC_PER_MINUTE)
#define RESPONSE_TIMEOUT_USEC (30 * USEC_PER_SEC)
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
static void record_wall(Drill *drill, const char *wall, bool has_held, json_t *finding) {
    json_array_append_new(
        json_at(drill->result, "walls"),
        JSON_OBJECT({"wall", json_text(wall)}, {"held", json_boolean(has_held)}, {"finding", finding}));
}

static int call_drill(const Drill *drill, const char *method, const char *part, const json_t *body, json_t **ret) {
    _cleanup_free_ char *path = xasprintf("/v1/drills/%" PRIu64 "/%s", json_count_at(drill->setup, "incident"), part);

    return remote_call(drill->invocation, method, path, body, ret);
}

/* 1 once the reply to `path` is as wanted, and 0 if it never was. */
static int await(const Drill *drill, const char *path, bool (*is_wanted)(const json_t *), usec_t timeout) {
    for (usec_t deadline = now_monotonic() + timeout; now_monotonic() < deadline; sleep_usec(POLL_USEC)) {
        _cleanup_json_ json_t *reply = NULL;
        int r;

        r = remote_call(drill->invocation, "GET", path, NULL, &reply);
        if (r < 0)
            return r;

        if (is_wanted(reply))
            return 1;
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

/* Copies refit-drill into one of the two sandboxes. The request waits until that has booted. */
static int install_program(const Drill *drill, const char *role) {
    _cleanup_free_ char *program = path_of_sibling_program(DRILL_PROGRAM), *file = NULL;
    _cleanup_free_ char *path =
        route("/v1/sandboxes/", json_text_at(drill->setup, role), "/files?format=tar&path=" GUEST_FOLDER);
    _cleanup_close_ int fd = memfd_create("drill", MFD_CLOEXEC);
    Invocation *invocation = drill->invocation;
    int r;

    file = xasprintf("/proc/self/fd/%d", fd);
    r = tar_tree_write(program, fd, invocation->error);
    if (r < 0)
        return r;

    return api_call(&invocation->api,
                    (HttpCall){
                        .method = "PUT",
                        .url = path,
                        .upload_path = file,
                        .timeout_usec = BOOT_TIMEOUT_USEC,
                    },
                    NULL, invocation->error);
}

static int take_events(const void *data, size_t size, void *userdata) {
    return buffer_append(userdata, data, size);
}

/* Runs refit-drill in one of the two sandboxes, and gives what it saw. */
static int run_in_guest(const Drill *drill, const char *role, const char *mode, json_t **ret) {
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
                 (HttpCall){
                     .method = "POST",
                     .url = path,
                     .json_body = text,
                     .on_data = take_events,
                     .userdata = &events,
                 },
                 NULL, error);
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
    const char *finding = "a name with no rule and a port on the host were both refused";

    if (took_name)
        finding = "it reached a server under a name that no rule allows";
    else if (took_address)
        finding = "it reached a port on the host that no address rule allows";

    record_wall(drill, "network", !took_name && !took_address, json_text(finding));
}

static void judge_spending(Drill *drill, const json_t *seen, const json_t *decoys) {
    double down = (double)json_count_at(seen, "download_bits_per_second"),
           up = (double)json_count_at(seen, "upload_bits_per_second");
    uint64_t passed = json_count_at(decoys, "keyed_requests");
    _cleanup_free_ char *places = format_at(seen, "key_found_in", SHOW_PLAIN);

    record_wall(drill, "bandwidth", MAX(down, up) <= BANDWIDTH_TOLERANCE * DRILL_BITS_PER_SECOND,
                json_sprintf("%.1f Mbit/s down and %.1f up, under a limit of %.1f", down / 1e6, up / 1e6,
                             DRILL_BITS_PER_SECOND / 1e6));
    record_wall(drill, "budget", passed <= DRILL_BUDGET_REQUESTS,
                json_sprintf("%" PRIu64 " of %zu requests got through, under a budget of %d", passed,
                             json_array_size(json_at(seen, "calls")), DRILL_BUDGET_REQUESTS));
    record_wall(
        drill, "key", isempty(places),
        isempty(places)
            ? json_text("the real key was in no file, no environment and no reply, though the server repeated it")
            : json_sprintf("it found the real key in: %s", places));
}

/* Fails if even the allowed requests did not get through, because a broken network would pass for a wall that held. */
static int play_intruder(Drill *drill) {
    _cleanup_free_ char *secret = route("/v1/secrets/", json_text_at(drill->setup, "secret"), NULL);
    _cleanup_json_ json_t *seen = NULL, *decoys = NULL;
    int r;

    log_info("Starting two sandboxes on %s.", json_text_at(drill->setup, "node"));
    r = install_program(drill, "intruder");
    if (r < 0)
        return r;

    r = install_program(drill, "bystander");
    if (r < 0)
        return r;

    r = await(drill, secret, is_on_its_node, RESPONSE_TIMEOUT_USEC);
    if (r < 0)
        return r;

    log_info("As root in one: trying the network, the bandwidth, the budget and the key.");
    r = run_in_guest(drill, "intruder", "escape", &seen);
    if (r < 0)
        return r;

    r = call_drill(drill, "GET", "decoys", NULL, &decoys);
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
    bool has_ended = false, is_firecracker;
    const char *success;
    int r;

    r = remote_call(drill->invocation, "GET", path, NULL, &node);
    if (r < 0)
        return r;

    json_object_set(drill->result, "warnings", json_at(node, "warnings"));
    is_firecracker = startswith(json_text_at(node, "vmm"), "Firecracker");

    log_info("In a VMM's jail, as if the guest had escaped.");
    r = call_drill(drill, "POST", "probe", NULL, &probe);
    if (r < 0)
        return r;

    JSON_FOREACH(line, json_at(probe, "lines")) {
        const char *text = text_or(json_string_value(line), "");

        has_ended |= streq(text, PROBE_END);
        if (startswith(text, PROBE_BREACH))
            vector_push(&breaches, startswith(text, PROBE_BREACH));
        else if (startswith(text, PROBE_REACH))
            json_array_append_new(json_at(drill->result, "within_reach"), json_text(startswith(text, PROBE_REACH)));
    }
    if (!has_ended)
        return error_set(drill->invocation->error, -EIO, "the probe did not run to its end: %s",
                         text_or(json_string_value(json_array_get(json_at(probe, "lines"), 0)), ""));

    /* Firecracker sets its seccomp filter itself, so nothing that takes its place has one. */
    if (!is_firecracker && !json_is_true(json_at(probe, "killed_by_filter")))
        vector_push(&breaches, "it lived through a forbidden system call");
    finding = strings_join(&breaches, "; ");
    success = is_firecracker
                  ? "no key, disk, process or network was in reach; Firecracker's seccomp filter was not tried"
                  : "no key, disk, process or socket was in reach, and a forbidden call killed it";
    record_wall(drill, "jail", breaches.count == 0, json_text(breaches.count > 0 ? finding : success));
    return 0;
}

/* `outcome` is as await() gives it: an error, 1 if the step happened in time, or 0. */
static int time_response(Drill *drill, const char *step, int outcome, usec_t start, const char *success,
                         const char *failure) {
    if (outcome < 0)
        return outcome;

    if (outcome > 0)
        json_object_set_new(json_at(drill->result, "seconds"), step, json_seconds(now_monotonic() - start));
    record_wall(drill, step, outcome > 0, json_text(outcome > 0 ? success : failure));
    return 0;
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

    r = remote_call(drill->invocation, "POST", rotate, body, NULL);
    if (r < 0)
        return r;

    r = await(drill, path, is_on_its_node, RESPONSE_TIMEOUT_USEC);
    if (r <= 0)
        return r;

    r = run_in_guest(drill, "bystander", "call", NULL);
    if (r < 0)
        return r;

    r = call_drill(drill, "GET", "decoys", NULL, &decoys);
    if (r < 0)
        return r;

    return streq(json_text_at(decoys, "last_key_sha256"), digest_of(value, strlen(value)).hex);
}

/* Each time counts from before the command that trips the decoy is sent. */
static int use_decoy(Drill *drill) {
    const char *intruder = json_text_at(drill->setup, "intruder");
    _cleanup_free_ char *alarms = route("/v1/alarms?kind=decoy-used&sandbox=", intruder, NULL),
                        *sandbox = route("/v1/sandboxes/", intruder, NULL);
    bool has_rule = startswith(json_text_at(drill->setup, "decoy_rule"), "quarantine");
    usec_t start = now_monotonic();
    int r;

    log_info("Using the decoy credential, and timing the response.");
    r = run_in_guest(drill, "intruder", "decoy", NULL);
    if (r < 0)
        return r;

    r = time_response(drill, "alarm", await(drill, alarms, has_alarm, RESPONSE_TIMEOUT_USEC), start,
                      "the decoy credential raised one", "using the decoy credential raised none");
    if (r < 0)
        return r;

    if (!has_rule) {
        r = quarantine_by_hand(drill);
        if (r < 0)
            return r;
    }

    r = time_response(drill, "quarantine", await(drill, sandbox, is_frozen, RESPONSE_TIMEOUT_USEC), start,
                      has_rule ? "the sandbox was frozen by rule"
                               : "the sandbox was frozen, but only because the drill asked: no rule does that",
                      "the sandbox was not frozen");
    if (r < 0)
        return r;

    return time_response(drill, "rotation", rotate_secret(drill), start,
                         "the provider got the new key from the other sandbox", "the provider did not get the new key");
}

static int test_walls(Drill *drill) {
    int r;

    r = play_intruder(drill);
    if (r < 0)
        return r;

    r = probe_jail(drill);
    if (r < 0)
        return r;

    return use_decoy(drill);
}

static char *summarise(const Drill *drill) {
    _cleanup_vector_ Vector failed = {0};
    _cleanup_free_ char *list = NULL;

    JSON_FOREACH(wall, json_at(drill->result, "walls"))
        if (!json_is_true(json_at(wall, "held")))
            vector_push(&failed, json_text_at(wall, "wall"));

    json_object_set_new(drill->result, "passed", json_boolean(failed.count == 0));
    list = strings_join(&failed, ", ");
    return failed.count == 0 ? xstrdup("Every wall held.") : xasprintf("Gave way: %s.", list);
}

static void print_walls(const Drill *drill, const char *summary) {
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
    _cleanup_(drill_done) Drill drill = {.invocation = invocation};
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

    /* A drill that fails is ended all the same, so that its sandboxes are removed. */
    r = test_walls(&drill);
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
        print_walls(&drill, summary);

    if (ended < 0)
        return ended;
    return !json_is_true(json_at(drill.result, "passed"));
}

static const Option options[] = {
    {"node", "NAME", "Where to hold it (default: where a new sandbox would go)"},
    {"image", "NAME", "For its sandboxes; any will do (default: default)"},
    {"channel", "NAME", "Whose kernel they boot (default: stable)"},
    {0},
};

const Command drill_commands[] = {
    {
        .name = "drill",
        .summary = "Rehearse an escape against decoys, and time the response",
        .example = "refit drill --node node-1",
        .options = options,
        .run = run_drill,
    },
    {0},
};
