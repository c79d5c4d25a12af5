#include "node-agent/agent/gateway/filter-control.h"

#include <fcntl.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/machine/guest-network.h"
#include "lib/policy/policy.h"
#include "node-agent/agent/gateway/orphan-files.h"

#define NETWORK_FOLDER "network"
#define CHECKS_PER_TICK 2

typedef struct Attachment {
    Id sandbox;
    char *policy;
    Vector brokered;

    /* What the filter has been sent. */
    Id vm;
    bool has_policy;
    usec_t retry_usec;
} Attachment;

static char *file_path(const char *sandbox, const char *part) {
    return xasprintf(NETWORK_FOLDER "/%s.%s", sandbox, part);
}

/* A policy file that cannot be read counts as the empty policy, which allows nothing. */
static Attachment *find_attachment(FilterControl *filter, const char *sandbox) {
    Attachment *attachment = map_get(&filter->attachments, sandbox);

    if (!attachment) {
        _cleanup_free_ char *path = file_path(sandbox, "policy");

        attachment = new0(Attachment);
        STRING_COPY(attachment->sandbox.hex, sandbox);
        if (file_read_text(path, POLICY_SIZE_MAX, &attachment->policy, NULL) < 0)
            attachment->policy = xstrdup("");
        map_put(&filter->attachments, attachment->sandbox.hex, attachment);
    }
    return attachment;
}

static bool send_to_filter(FilterControl *filter, ToFilter__Verb verb, const Attachment *attachment, const Fds *fds) {
    ToFilter message = TO_FILTER__INIT;

    message.verb = verb;
    if (verb == TO_FILTER__VERB__START)
        message.text = (char *)filter->resolvers;
    message.proxy = verb == TO_FILTER__VERB__START ? filter->proxy : NULL;
    if (attachment) {
        message.sandbox = (char *)attachment->sandbox.hex;
        message.text = attachment->policy;
        message.brokered = (char **)attachment->brokered.items;
        message.n_brokered = attachment->brokered.count;
    }
    return child_send(&filter->child, &message, fds);
}

static void on_room(void *owner) {
    FilterControl *filter = owner;

    filter->on_change(filter->userdata);
}

static void on_start(void *owner) {
    FilterControl *filter = owner;

    send_to_filter(filter, TO_FILTER__VERB__START, NULL, &(Fds){.items = {filter->handoff_fd}, .count = 1});
    on_room(filter);
}

static void on_loss(void *owner) {
    FilterControl *filter = owner;

    MAP_FOREACH(Attachment, attachment, &filter->attachments)
        *attachment = (Attachment){
            .sandbox = attachment->sandbox, .policy = attachment->policy, .brokered = attachment->brokered};
}

static bool on_message(const void *received, void *owner) {
    Traffic *traffic = ((const FromFilter *)received)->traffic;
    FilterControl *filter = owner;

    if (traffic && map_get(&filter->attachments, traffic->sandbox)) {
        traffic->span_usec = filter->span_usec;
        filter->on_traffic(traffic, filter->userdata);
    }
    return !traffic;
}

int filter_control_start(FilterControl *filter, const Map *sandboxes, Error *error) {
    static const ChildKind kind = {
        .name = "gateway",
        .verb = ROOT_START_FILTER,
        .descriptor = &from_filter__descriptor,
        .on_start = on_start,
        .on_loss = on_loss,
        .on_room = on_room,
        .on_message = on_message,
    };
    int r;

    remove_orphan_files(NETWORK_FOLDER, sandboxes);
    filter->worker = worker_new(filter->child.event, 1);
    filter->collected_usec = now_monotonic();
    filter->child.kind = &kind;
    filter->child.owner = filter;
    r = folder_prepare(NETWORK_FOLDER, error);
    if (r < 0)
        return r;

    return child_start(&filter->child, error);
}

typedef struct Save {
    Id sandbox;
    char *policy; /* NULL to remove the sandbox's files */
} Save;

/* If a policy's file cannot be replaced it is removed, so that the older policy does not come back after a restart. */
static void run_save(void *job) {
    Save *save = job;
    _cleanup_free_ char *policy = file_path(save->sandbox.hex, "policy"),
                        *names = file_path(save->sandbox.hex, "names");

    if (isempty(save->policy) || file_write_text(policy, save->policy, 0600, NULL) < 0)
        path_remove(policy, NULL);
    if (!save->policy)
        path_remove(names, NULL);
    free(save->policy);
}

static void save(FilterControl *filter, const Attachment *attachment, char *policy) {
    worker_submit(filter->worker, run_save, free,
                  xmemdup(&(Save){.sandbox = attachment->sandbox, .policy = policy}, sizeof(Save)));
}

const char *filter_control_policy(FilterControl *filter, const char *sandbox) {
    return find_attachment(filter, sandbox)->policy;
}

void filter_control_set_policy(FilterControl *filter, const char *sandbox, const char *text) {
    Attachment *attachment = find_attachment(filter, sandbox);

    if (streq(attachment->policy, text))
        return;

    string_replace(&attachment->policy, text);
    attachment->has_policy = false;
    save(filter, attachment, xstrdup(text));
}

static int open_attachment_fds(FilterControl *filter, const Attachment *attachment, const Id *vm, Fds *fds,
                               Error *error) {
    _cleanup_free_ char *names = file_path(attachment->sandbox.hex, "names");
    int fd, r;

    r = root_call(filter->child.root_fd, &(RootRequest){.verb = ROOT_LISTEN, .vm = *vm}, NULL, NULL, fds, error);
    if (r < 0)
        return r;

    fd = open(names, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_set(error, -errno, "cannot open %s: %m", names);

    fds->items[fds->count++] = fd;
    return 0;
}

static void attach(FilterControl *filter, Attachment *attachment, const char *vm_id) {
    _cleanup_(fds_done) Fds fds = {0};
    Id vm = {0};
    Error error;
    int r;

    STRING_COPY(vm.hex, vm_id);
    r = open_attachment_fds(filter, attachment, &vm, &fds, &error);
    if (r < 0) {
        attachment->retry_usec = now_monotonic() + USEC_PER_SEC;
        if (r != -ESRCH && r != -EADDRINUSE)
            child_complain(&filter->child, "sandbox %s has no network: %s", attachment->sandbox.hex, error.message);
        return;
    }

    if (send_to_filter(filter, TO_FILTER__VERB__ATTACH, attachment, &fds)) {
        attachment->vm = vm;
        attachment->has_policy = true;
    }
}

static void set_brokered(Attachment *attachment, const Vector *brokered) {
    bool is_same = attachment->brokered.count == brokered->count;

    VECTOR_FOREACH(const char, origin, brokered)
        is_same = is_same && streq(origin, attachment->brokered.items[origin_index]);
    if (is_same)
        return;

    strings_done(&attachment->brokered);
    VECTOR_FOREACH(const char, origin, brokered)
        strings_add(&attachment->brokered, origin);
    attachment->has_policy = false;
}

void filter_control_follow(FilterControl *filter, const char *sandbox, const char *vm, const Vector *brokered) {
    Attachment *attachment = find_attachment(filter, sandbox);

    set_brokered(attachment, brokered);
    if (filter->child.fd < 0)
        return;

    if (!isempty(attachment->vm.hex) && !streq(attachment->vm.hex, vm) &&
        send_to_filter(filter, TO_FILTER__VERB__DETACH, attachment, NULL))
        attachment->vm = (Id){0};
    if (isempty(attachment->vm.hex) && !isempty(vm) && now_monotonic() >= attachment->retry_usec)
        attach(filter, attachment, vm);
    if (!isempty(attachment->vm.hex) && !attachment->has_policy)
        attachment->has_policy = send_to_filter(filter, TO_FILTER__VERB__SET_POLICY, attachment, NULL);
}

int stand_in_names_read(const char *sandbox, Buffer *ret, Error *error) {
    _cleanup_free_ char *path = file_path(sandbox, "names");

    return path_exists(path) ? file_read(path, STAND_INS_MAX * HOST_NAME_SIZE, ret, error) : 0;
}

int stand_in_names_write(const char *sandbox, ProtobufCBinaryData names, Error *error) {
    _cleanup_free_ char *path = file_path(sandbox, "names");

    return names.len > 0 ? file_ensure(path, names.data, names.len, 0600, error) : 0;
}

bool stand_in_names_are_sane(ProtobufCBinaryData names) {
    const char *line = (const char *)names.data, *line_end;
    size_t left = names.len, count = 0;
    char name[HOST_NAME_SIZE];

    for (; left > 0 && (line_end = memchr(line, '\n', left)); line = line_end + 1) {
        if (++count > STAND_INS_MAX || !host_name_normalise(line, (size_t)(line_end - line), name))
            return false;
        left -= (size_t)(line_end + 1 - line);
    }
    return left < HOST_NAME_SIZE;
}

void filter_control_inherit(const char *sandbox, const char *original) {
    _cleanup_buffer_ Buffer names = {0};

    if (stand_in_names_read(original, &names, NULL) >= 0)
        stand_in_names_write(sandbox, message_bytes(&names), NULL);
}

void filter_control_forget(FilterControl *filter, const char *sandbox) {
    _cleanup_free_ Attachment *attachment = find_attachment(filter, sandbox);

    filter_control_follow(filter, sandbox, "", &(Vector){0});
    save(filter, attachment, NULL);
    map_remove(&filter->attachments, sandbox);
    free(attachment->policy);
}

static void check_rules(FilterControl *filter) {
    const Attachment *attachment = filter->attachments.entries[filter->checked++ % filter->attachments.count].value;
    RootRequest request = {.verb = ROOT_REPAIR_NETWORK, .vm = attachment->vm};
    Error error;
    int r = isempty(attachment->vm.hex) ? 0 : root_call(filter->child.root_fd, &request, NULL, NULL, NULL, &error);

    if (r > 0)
        child_complain(&filter->child, "something else changed the nftables rules of sandbox %s; they are restored",
                       attachment->sandbox.hex);
    else if (r < 0 && r != -ESRCH)
        child_complain(&filter->child, "cannot check the nftables rules of sandbox %s: %s", attachment->sandbox.hex,
                       error.message);
}

void filter_control_tick(FilterControl *filter, bool traffic_is_wanted) {
    usec_t now = now_monotonic();

    for (size_t i = 0; i < MIN(filter->attachments.count, CHECKS_PER_TICK); i++)
        check_rules(filter);
    if (!child_tick(&filter->child))
        return;

    if (traffic_is_wanted)
        filter->span_usec = now - TAKE_VALUE(filter->collected_usec, now);
    send_to_filter(filter, traffic_is_wanted ? TO_FILTER__VERB__COLLECT : TO_FILTER__VERB__PING, NULL, NULL);
}
