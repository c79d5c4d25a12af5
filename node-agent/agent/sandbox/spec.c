#include "node-agent/agent/sandbox/spec.h"

#include "lib/base/text.h"

static const SandboxSpec__Goal message_goals[GOAL_COUNT] = {
    [GOAL_STOPPED] = SANDBOX_SPEC__GOAL__STOPPED,
    [GOAL_RUNNING] = SANDBOX_SPEC__GOAL__RUNNING,
    [GOAL_REMOVED] = SANDBOX_SPEC__GOAL__REMOVED,
    [GOAL_PAUSED] = SANDBOX_SPEC__GOAL__PAUSED,
};

SandboxSpec__Goal goal_to_message(Goal goal) {
    return message_goals[goal];
}

static int goal_from_message(SandboxSpec__Goal value, Goal *ret, Error *error) {
    for (Goal goal = 0; goal < GOAL_COUNT; goal++)
        if (message_goals[goal] == value) {
            *ret = goal;
            return 0;
        }

    return error_set(error, -EOPNOTSUPP, "it has an unknown goal, number %d", (int)value);
}

int spec_from_message(const SandboxSpec *message, Spec *ret, Error *error) {
    const ProtobufCMessage *newer = message_find_unknown_fields(message);
    const char *bad_field = link_find_bad_spec_field(message);
    Goal goal;
    int r;

    if (newer)
        return error_set(error, -EOPNOTSUPP, "it has an unknown field, number %u of %s", newer->unknown_fields[0].tag,
                         newer->descriptor->name);

    r = goal_from_message(message->goal, &goal, error);
    if (r < 0)
        return r;

    if (message->relocation > INT64_MAX)
        bad_field = "relocation";
    if (bad_field)
        return error_set(error, -EBADMSG, "its %s is out of bounds", bad_field);

    *ret = (Spec){
        .goal = goal,
        .move = message->move,
        .relocation = message->relocation,
        .drain_usec = message->drain_usec,
        .machine = machine_settings_from_message(message),
        .needs_clearance = message->needs_clearance,
        .withdrawn = message->withdrawn,
        .held = message->held,
        .stops_gently = message->stops_gently,
        .quarantined = message->quarantined,
        .carries = message->carries,
        .idle_usec = message->idle_usec,
    };
    STRING_COPY(ret->id.hex, message->id);
    STRING_COPY(ret->name, message->name);
    STRING_COPY(ret->image.hex, message->image);
    STRING_COPY(ret->kernel.hex, message->kernel);
    STRING_COPY(ret->ancestors, message->ancestors);
    return 0;
}
