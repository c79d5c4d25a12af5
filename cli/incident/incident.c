/* refit incident. */
#include "cli/incident/incident.h"

#include "cli/markup.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"

#define FREEZE_TIMEOUT_USEC (30 * USEC_PER_SEC)
#define POLL_USEC (50 * USEC_PER_MSEC)

static const BodyKey no_keys[] = {{0}};

static int run_open(Invocation *invocation) {
    _cleanup_json_ json_t *incident = NULL;
    int r;

    r = remote_post(invocation, "/v1/incidents", "title", operand(invocation, 0), no_keys, &incident);
    if (r < 0)
        return r;

    return print_outcome(invocation->json, incident, "Opened incident %" PRIu64 ".", json_count_at(incident, "id"));
}

/* The incident that --incident names, or else the only one that is open and no drill. */
static int choose_incident(Invocation *invocation, char **ret_id) {
    _cleanup_json_ json_t *reply = NULL;
    const json_t *open;
    int r;

    if (flag(invocation, "incident")) {
        *ret_id = xstrdup(option(invocation, "incident"));
        return 0;
    }

    r = remote_call(invocation, "GET", "/v1/incidents?state=open&drill=false", NULL, &reply);
    if (r < 0)
        return r;

    open = json_at(reply, "incidents");
    if (json_array_size(open) == 0)
        return error_set(invocation->error, -ENOENT, "no incident is open; name one with --incident");
    if (json_array_size(open) > 1)
        return error_set(invocation->error, -EINVAL, "several incidents are open; name one with --incident");

    *ret_id = xasprintf("%" PRIu64, json_count_at(json_array_get(open, 0), "id"));
    return 0;
}

static int post_to_incident(Invocation *invocation, const char *suffix, const char *key, json_t **ret) {
    _cleanup_free_ char *path = NULL, *id = NULL;
    int r;

    r = choose_incident(invocation, &id);
    if (r < 0)
        return r;

    path = route("/v1/incidents/", id, suffix);
    return remote_post(invocation, path, key, operand(invocation, 0), no_keys, ret);
}

int incident_add_note(Invocation *invocation, uint64_t incident, const char *text) {
    _cleanup_free_ char *path = xasprintf("/v1/incidents/%" PRIu64 "/notes", incident);

    return remote_post(invocation, path, "text", text, no_keys, NULL);
}

static int run_note(Invocation *invocation) {
    _cleanup_json_ json_t *incident = NULL;
    int r;

    r = post_to_incident(invocation, "/notes", "text", &incident);
    if (r < 0)
        return r;

    return print_outcome(invocation->json, incident, "Noted in incident %" PRIu64 ".", json_count_at(incident, "id"));
}

static int run_close(Invocation *invocation) {
    _cleanup_json_ json_t *incident = NULL;
    int r;

    r = post_to_incident(invocation, "/close", "resolution", &incident);
    if (r < 0)
        return r;

    return print_outcome(invocation->json, incident, "Closed incident %" PRIu64 ".", json_count_at(incident, "id"));
}

static int run_list(Invocation *invocation) {
    static const Column columns[] = {
        {"INCIDENT", "id"},
        {"STATE", "state"},
        {"DRILL", "drill"},
        {"OPENED", "opened", SHOW_TIME},
        {"BY", "author"},
        {"IN QUARANTINE", "quarantined"},
        {"TITLE", "title", SHOW_BRIEF},
        {0},
    };

    return remote_list(invocation, "/v1/incidents", "incidents", columns);
}

static const Column incident_columns[] = {
    {"State", "state"},
    {"Drill", "drill"},
    {"Opened", "opened", SHOW_TIME},
    {"By", "author"},
    {"Closed", "closed", SHOW_TIME},
    {"Resolution", "resolution"},
    {"Sandboxes in quarantine", "quarantined"},
    {"Of them frozen", "frozen"},
    {"Nodes quarantined", "nodes"},
    {"Secrets exposed", "secrets"},
    {0},
};

static const Column timeline_columns[] = {
    {"TIME", "time", SHOW_TIME},
    {"ENTRY", "id"},
    {"WHO", "actor"},
    {"WHAT", "action"},
    {"SUBJECT", "subject"},
    {"DETAIL", "detail"},
    {0},
};

static void write_markdown(const json_t *incident, const char *title) {
    _cleanup_json_ json_t *facts = json_array();
    const Markup markup = {.out = stdout};

    for (const Column *column = incident_columns; column->heading; column++) {
        _cleanup_free_ char *value = format_at(incident, column->path, column->format);

        if (!isempty(value))
            json_array_append_new(facts, json_sprintf("%s: %s", column->heading, value));
    }

    markup_begin(&markup, title);
    markup_list(&markup, facts);
    markup_heading(&markup, "Timeline");
    markup_table(&markup, json_at(incident, "timeline"), timeline_columns);
    markup_paragraph(&markup,
                     "Times are in UTC, and entries are those of the audit log, whose head was %" PRIu64 ":%s.",
                     json_count_at(incident, "audit_head.id"), json_text_at(incident, "audit_head.hash"));
}

static int run_show(Invocation *invocation) {
    _cleanup_free_ char *path = route("/v1/incidents/", text_or(operand(invocation, 0), "latest"), NULL), *title = NULL;
    _cleanup_json_ json_t *incident = NULL, *timeline = json_array();
    json_t *head;
    int r;

    r = remote_call(invocation, "GET", path, NULL, &incident);
    if (r < 0)
        return r;

    r = audit_walk(invocation, 0, json_count_at(incident, "id"), audit_collect, timeline, &head);
    if (r < 0)
        return r;

    json_object_update_new(incident, JSON_OBJECT({"timeline", json_incref(timeline)}, {"audit_head", head}));
    title = xasprintf("%s %" PRIu64 ": %s", json_is_true(json_at(incident, "drill")) ? "Drill" : "Incident",
                      json_count_at(incident, "id"), json_text_at(incident, "title"));
    if (invocation->json)
        print_json(incident);
    else if (flag(invocation, "markdown"))
        write_markdown(incident, title);
    else {
        print_line("%s", title);
        print_record(incident, incident_columns);
        putchar('\n');
        print_table(timeline, timeline_columns);
    }
    return 0;
}

static const BodyKey target_keys[] = {
    {"selector", "selector"},
    {"node", "node"},
    {"reason", "reason"},
    {"incident", "incident", AS_COUNT},
    {"stopped", "stopped", AS_FLAG},
    {0},
};

/* Fills `unconfirmed` with those of `names` that are not frozen yet. It does not wait for a silent node. */
static int await_freezing(Invocation *invocation, const json_t *names, json_t *unconfirmed) {
    usec_t deadline = now_monotonic() + (flag(invocation, "no-wait") ? 0 : FREEZE_TIMEOUT_USEC);
    _cleanup_json_ json_t *wanted = json_object();

    JSON_FOREACH(name, names)
        json_object_set(wanted, text_or(json_string_value(name), ""), name);

    for (;; sleep_usec(POLL_USEC)) {
        _cleanup_json_ json_t *freezing = NULL;
        bool can_confirm = false;
        int r;

        r = remote_call(invocation, "GET", "/v1/sandboxes?state=freezing", NULL, &freezing);
        if (r < 0)
            return r;

        json_array_clear(unconfirmed);
        JSON_FOREACH(sandbox, json_at(freezing, "sandboxes")) {
            _cleanup_free_ char *name = full_name_make(json_text_at(sandbox, "tenant"), json_text_at(sandbox, "name"));

            if (json_object_get(wanted, name)) {
                json_array_append_new(unconfirmed, json_text(name));
                can_confirm |= !json_is_true(json_at(sandbox, "node_silent"));
            }
        }
        if (!can_confirm || now_monotonic() >= deadline)
            return 0;
    }
}

static int run_quarantine(Invocation *invocation) {
    _cleanup_json_ json_t *reply = NULL, *unconfirmed = json_array();
    _cleanup_free_ char *names = NULL;
    const char *node = option(invocation, "node");
    size_t count;
    int r;

    r = remote_post(invocation, "/v1/quarantines", "sandbox", operand(invocation, 0), target_keys, &reply);
    if (r < 0)
        return r;

    r = await_freezing(invocation, json_at(reply, "sandboxes"), unconfirmed);
    if (r < 0)
        return r;

    json_object_set(reply, "unconfirmed", unconfirmed);
    count = json_array_size(json_at(reply, "sandboxes"));
    names = format_at(reply, "unconfirmed", SHOW_BRIEF);
    print_outcome(invocation->json, reply, "Incident %" PRIu64 ": %zu %s in quarantine, and %zu confirmed frozen.",
                  json_count_at(reply, "incident"), count, plural(count, "sandbox is", "sandboxes are"),
                  count - json_array_size(unconfirmed));

    if (!invocation->json && node)
        print_line(
            "Node %s is shut out. %s", node,
            json_is_true(json_at(reply, "node_told"))
                ? "It was told to freeze, and nothing that it says is believed, so that is unconfirmed."
                : "It is out of touch, and is told to freeze when it returns. Until then its sandboxes may run on.");
    else if (!invocation->json && !isempty(names))
        print_line("Unconfirmed, and perhaps still running: %s", names);
    if (!invocation->json)
        print_line("Next: refit incident rotate --incident %" PRIu64 "%s%s --dry-run", json_count_at(reply, "incident"),
                   node ? " --node " : "", text_or(node, ""));
    return !node && !flag(invocation, "no-wait") && json_array_size(unconfirmed) > 0;
}

static int run_release(Invocation *invocation) {
    _cleanup_json_ json_t *reply = NULL;
    size_t count;
    int r;

    r = remote_post(invocation, "/v1/releases", "sandbox", operand(invocation, 0), target_keys, &reply);
    if (r < 0)
        return r;

    count = json_array_size(json_at(reply, "sandboxes"));
    return print_outcome(invocation->json, reply, "Released %zu %s. %s", count, plural(count, "sandbox", "sandboxes"),
                         flag(invocation, "stopped") ? "Nothing boots."
                                                     : "What was running boots its channel's kernel.");
}

#define TARGET_OPTIONS                                                              \
    {"selector", "LABELS", "Every sandbox with these labels, as in team=search"}, { \
        "reason", "TEXT", "Why, for the record"                                     \
    }
#define WHICH_OPTION \
    { "incident", "ID", "The incident (default: the one that is open)" }

static const Option which_options[] = {WHICH_OPTION, {0}};
static const Option show_options[] = {{"markdown", NULL, "Print it as Markdown"}, {0}};

static const Option quarantine_options[] = {
    TARGET_OPTIONS, {"node", "NAME", "A node, with all its sandboxes"}, INCIDENT_OPTION, NO_WAIT_OPTION, {0},
};

static const Option release_options[] = {
    TARGET_OPTIONS,
    {"node", "NAME", "The sandboxes of a node that has joined anew"},
    {"incident", "ID", "Those of this incident"},
    {"stopped", NULL, "Leave them stopped, as before `refit sandbox rm`"},
    {0},
};

static const Option collect_options[] = {{"output", "FOLDER", "A new folder (default: the sandbox's name and id)"},
                                         {0}};

static const Option rotate_options[] = {
    {"all", NULL, "Every credential, and not only the secrets that the incident exposed"},
    {"only", "KIND", "secrets, task-tokens, broker-ca, node-keys, api-tokens, link-key, certificate or at-rest-key",
     .repeats = true},
    {"node", "NAME", "Every secret that this quarantined node ever held"},
    {"mint", "SECRET=SCRIPT", "A shell command that prints its new value; * stands for every other secret",
     .repeats = true},
    {"revoke", "SECRET=SCRIPT", "A shell command that revokes $REFIT_OLD_KEY_ID at its provider", .repeats = true},
    {"tokens-to", "FOLDER", "Where the new API tokens go (default: refit-tokens)"},
    {"deadline", "TIME",
     "How long to wait for nodes, and for a coordinator that is down (default: " DEFAULT_DEADLINE ")"},
    {"dry-run", NULL, "Say what would be done, and what could not"},
    {"resume", "ID", "Go on with a rotation that left something undone"},
    INCIDENT_OPTION,
    {0},
};

const Command incident_commands[] = {
    {
        .name = "incident open",
        .operands = "TITLE",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Open an incident",
        .example = "refit incident open 'Odd traffic from build-7'",
        .run = run_open,
    },
    {
        .name = "incident quarantine",
        .operands = "[SANDBOX]",
        .operands_max = 1,
        .summary = "Cut off and freeze a sandbox, some sandboxes or a node",
        .example = "refit incident quarantine build-7 --reason 'odd traffic'",
        .options = quarantine_options,
        .run = run_quarantine,
    },
    {
        .name = "incident collect",
        .operands = "SANDBOX",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Export a frozen sandbox's disk, console and egress log, with hashes",
        .example = "refit incident collect build-7 --output evidence",
        .options = collect_options,
        .run = run_collect,
    },
    {
        .name = "incident rotate",
        .summary = "Replace the credentials that were exposed, or all of them",
        .example = "refit incident rotate --all --mint '*=./mint-key' --revoke '*=./revoke-key'",
        .options = rotate_options,
        .run = run_rotate_credentials,
    },
    {
        .name = "incident release",
        .operands = "[SANDBOX]",
        .operands_max = 1,
        .summary = "End a quarantine, and boot the sandbox afresh",
        .example = "refit incident release build-7",
        .options = release_options,
        .run = run_release,
    },
    {
        .name = "incident note",
        .operands = "TEXT",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Add to an incident's timeline",
        .example = "refit incident note 'The customer is told'",
        .options = which_options,
        .run = run_note,
    },
    {
        .name = "incident close",
        .operands = "RESOLUTION",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Close an incident",
        .example = "refit incident close 'A scanner; nothing was taken'",
        .options = which_options,
        .run = run_close,
    },
    {
        .name = "incident list",
        .summary = "List the incidents and drills",
        .example = "refit incident list",
        .run = run_list,
    },
    {
        .name = "incident show",
        .operands = "[ID]",
        .operands_max = 1,
        .summary = "Show an incident and its timeline",
        .example = "refit incident show 3 --markdown",
        .options = show_options,
        .run = run_show,
    },
    {0},
};
