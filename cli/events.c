/* refit events, alarms and webhooks. */
#include "cli/remote.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"

#define PENDING_SIZE_MAX MIB
#define RECONNECT_USEC_MAX (10 * USEC_PER_SEC)

typedef struct Listener {
    const Invocation *invocation;
    Buffer pending;
    char *after; /* NULL for from now on */
    bool was_connected;
} Listener;

static void listener_done(Listener *listener) {
    buffer_done(&listener->pending);
    free(listener->after);
}

static void print_event(const json_t *event) {
    _cleanup_free_ char *subject = full_name_make(json_text_at(event, "tenant"), json_text_at(event, "subject"));
    const char *deadline = json_text_at(event, "deadline");

    print_line("%" PRIu64 "  %.19sZ  %s  %s: %s%s%.19s%s", json_count_at(event, "id"), json_text_at(event, "time"),
               json_text_at(event, "kind"), subject, json_text_at(event, "detail"),
               isempty(deadline) ? "" : "; deadline ", deadline, isempty(deadline) ? "" : "Z");
}

static void set_position(Listener *listener, uint64_t id) {
    free(listener->after);
    listener->after = xasprintf("%" PRIu64, id);
}

static int take_line(const char *line, void *userdata) {
    Listener *listener = userdata;
    _cleanup_json_ json_t *event = NULL;

    if (json_parse("", line, strlen(line), &event, NULL) < 0)
        return -EBADMSG;

    listener->was_connected = true;
    if (json_at(event, "after"))
        set_position(listener, json_count_at(event, "after"));
    if (!json_at(event, "id"))
        return 0;

    set_position(listener, json_count_at(event, "id"));
    if (listener->invocation->json)
        puts(line);
    else
        print_event(event);
    return ferror(stdout) ? -EPIPE : 0;
}

static int on_data(const void *data, size_t size, void *userdata) {
    Listener *listener = userdata;
    int r;

    r = buffer_append(&listener->pending, data, size);
    if (r < 0)
        return r;

    return buffer_take_lines(&listener->pending, take_line, listener);
}

/* Once it has connected, it reconnects after a restart of the coordinator, and goes on from the last event it saw. */
static int follow(Invocation *invocation) {
    _cleanup_(listener_done) Listener listener = {.invocation = invocation, .pending = BUFFER(PENDING_SIZE_MAX)};
    int r;

    r = remote_connect(invocation);
    if (r < 0)
        return r;

    if (flag(invocation, "after"))
        listener.after = xstrdup(option(invocation, "after"));

    for (unsigned attempt = 0;; attempt++) {
        _cleanup_free_ char *path = xstrdup("/v1/events?follow=true");

        route_add_query(&path, "after", listener.after);
        route_add_query(&path, "sandbox", option(invocation, "sandbox"));
        buffer_done(&listener.pending);
        r = api_call(&invocation->api, (HttpCall){.url = path, .on_data = on_data, .userdata = &listener}, NULL,
                     invocation->error);
        if (r < 0 && !(r == -ENOTCONN && listener.was_connected))
            return r;

        sleep_usec(backoff_usec(attempt, RECONNECT_USEC_MAX));
    }
}

static int run_events(Invocation *invocation) {
    _cleanup_free_ char *path = xstrdup("/v1/events");
    _cleanup_json_ json_t *reply = NULL;
    int r;

    if (flag(invocation, "follow"))
        return follow(invocation);

    route_add_query(&path, "after", option(invocation, "after"));
    route_add_query(&path, "sandbox", option(invocation, "sandbox"));
    r = remote_call(invocation, "GET", path, NULL, &reply);
    if (r < 0)
        return r;

    if (invocation->json || json_array_size(json_at(reply, "events")) == 0)
        return print_outcome(invocation->json, reply, "No events.");

    JSON_FOREACH(event, json_at(reply, "events"))
        print_event(event);
    return 0;
}

static int run_alarms(Invocation *invocation) {
    static const Column columns[] = {
        {"LAST", "last", SHOW_TIME}, {"ALARM", "kind"},    {"SUBJECT", "subject"},
        {"TIMES", "count"},          {"DETAIL", "detail"}, {0},
    };

    return remote_list(invocation, "/v1/alarms", "alarms", columns);
}

static int run_webhooks(Invocation *invocation) {
    static const Column columns[] = {{"WEBHOOK", "name"},
                                     {"FORMAT", "format"},
                                     {"SIGNED", "signed"},
                                     {"BACKLOG", "backlog"},
                                     {"DROPPED", "dropped"},
                                     {"ERROR", "error"},
                                     {0}};

    return remote_list(invocation, "/v1/webhooks", "webhooks", columns);
}

static const Option events_options[] = {
    {"follow", NULL, "Print them as they happen; with --json, an object a line", .letter = 'f'},
    {"after", "ID", "Start after this event (default: the last 1000, or with --follow from now on)"},
    {"sandbox", "NAME", "Only this sandbox's"},
    {0},
};

const Command event_commands[] = {
    {
        .name = "events",
        .summary = "Show drains, reboots, rollouts and alarms",
        .example = "refit events --follow",
        .options = events_options,
        .run = run_events,
    },
    {
        .name = "alarms",
        .summary = "List the alarms, the latest first",
        .example = "refit alarms",
        .run = run_alarms,
    },
    {
        .name = "webhooks",
        .summary = "Show how the webhooks are faring",
        .example = "refit webhooks",
        .run = run_webhooks,
    },
    {0},
};
