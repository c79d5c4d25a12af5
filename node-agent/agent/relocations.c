#include "node-agent/agent/relocations.h"

#include "lib/base/file.h"
#include "node-agent/agent/desired.h"
#include "node-agent/agent/relocation/disk-receiver.h"
#include "node-agent/agent/relocation/luggage.h"
#include "node-agent/agent/relocation/seal.h"
#include "node-agent/agent/sandbox/disk.h"
#include "node-agent/agent/sandbox/spares.h"

#define READING_THREADS 2

/* With no order for this long, a relocation is dropped. It outlasts a restart of the coordinator. */
#define PATIENCE_USEC (2 * USEC_PER_MINUTE)

typedef struct Relocation {
    Relocations *owner;
    Id sandbox;
    RelocationOrder *order;
    usec_t ordered_usec;
    Error failure;
    uint64_t reported_hash;

    DiskSender *sender;
    bool has_packed;

    DiskReceiver *receiver;
    Lookahead expected; /* the VM that is to take the sandbox */
    const char *waiting_for;

    /* While `is_storing`, these and the receiver's file are a worker's. */
    bool is_storing;
    Journal journal;
    Luggage *luggage;
    Error store_failure;
} Relocation;

static Sandbox *sandbox_of(const Relocation *relocation) {
    return map_get(&relocation->owner->reconciler->sandboxes, relocation->sandbox.hex);
}

static bool has_failed(const Relocation *relocation) {
    return !isempty(relocation->failure.message);
}

static bool send_cargo(Cargo *cargo, void *userdata) {
    Relocation *relocation = userdata;
    _cleanup_buffer_ Buffer bytes = {0}, sealed = {0};
    Parcel parcel = PARCEL__INIT;
    Cargo addressed = *cargo;

    addressed.sandbox = relocation->sandbox.hex;
    addressed.relocation = relocation->order->id;
    if (cargo->kind == CARGO__KIND__LUGGAGE) {
        sealed = cargo_seal(&addressed, relocation->owner->secret, relocation->order->peer);
        addressed.data = message_bytes(&sealed);
        addressed.luggage = NULL;
    }

    bytes = message_pack(&addressed);
    parcel.peer = relocation->order->peer;
    parcel.contents = message_bytes(&bytes);
    return relocation->owner->send_parcel(relocation->order->edge, &parcel, relocation->owner->userdata);
}

static void want_pass(void *userdata) {
    watch_trigger(&((Relocation *)userdata)->owner->reconciler->pass);
}

static CargoChannel make_channel(Relocation *relocation, Worker *worker) {
    return (CargoChannel){.worker = worker, .send = send_cargo, .on_change = want_pass, .userdata = relocation};
}

static int send_luggage(Relocation *relocation, const Sandbox *sandbox) {
    Reconciler *reconciler = relocation->owner->reconciler;
    _cleanup_message_ Luggage *luggage = NULL;
    int r = luggage_pack(&reconciler->broker, &sandbox->journal, reconciler->rounds, &luggage, &relocation->failure);

    if (r < 0)
        return r == -EAGAIN ? 0 : r;

    disk_sender_add_luggage(relocation->sender, luggage);
    relocation->has_packed = true;
    return 0;
}

static int hand_over(Relocation *relocation, Sandbox *sandbox) {
    disk_sender_hold(relocation->sender);
    if (TAKE_VALUE(sandbox->gives_up, relocation->order->id) != relocation->order->id)
        reconciler_wake(relocation->owner->reconciler, sandbox);
    if (sandbox->journal.transit != relocation->order->id)
        return 0;

    disk_sender_finish(relocation->sender);
    if (!disk_sender_progress(relocation->sender)->has_read_all || relocation->has_packed)
        return 0;
    return send_luggage(relocation, sandbox);
}

/* Each of the next three gives a RelocationReport__State. */
static int advance_departure(Relocation *relocation) {
    const CargoChannel channel = make_channel(relocation, relocation->owner->reader);
    _cleanup_free_ char *disk = disk_path(relocation->sandbox.hex);
    Sandbox *sandbox = sandbox_of(relocation);
    const DiskProgress *progress;
    int r;

    if (!sandbox || !sandbox->journal.has_disk)
        return error_set(&relocation->failure, -ENOENT, "it has no disk of that sandbox");

    if (!relocation->sender || disk_sender_progress(relocation->sender)->must_restart) {
        disk_sender_free(TAKE_PTR(relocation->sender));
        relocation->has_packed = false;
        r = disk_sender_new(disk, sandbox->journal.spec.machine.disk_mib * MIB, &channel, &relocation->sender,
                            &relocation->failure);
        if (r < 0)
            return r;
    }

    progress = disk_sender_progress(relocation->sender);
    if (!isempty(progress->failure.message))
        return error_set(&relocation->failure, -EIO, "%s", progress->failure.message);

    if (relocation->order->step == RELOCATION_ORDER__STEP__HAND_OVER) {
        r = hand_over(relocation, sandbox);
        if (r < 0)
            return r;
    }
    return progress->has_caught_up ? RELOCATION_REPORT__STATE__READY : RELOCATION_REPORT__STATE__BUSY;
}

static int wait_for(Relocation *relocation, const char *what) {
    relocation->waiting_for = what;
    return RELOCATION_REPORT__STATE__BUSY;
}

static int boot_vm(Relocation *relocation, const Spec *spec, CacheItem *kernel) {
    Host *host = &relocation->owner->reconciler->host;
    const char *failure = host_can_boot(host) ? NULL : host_try_kernel(host, kernel);

    if (failure || host->accelerator == NODE_REPORT__ACCELERATOR__UNUSABLE)
        return error_set(&relocation->failure, -EIO, "%s", text_or(failure, host->problem.message));
    if (!host_can_boot(host) || !vmm_binary_is_known(&host->vmm))
        return wait_for(relocation, "a trial boot of the kernel");

    if (!host_has_memory_for(host, &spec->machine)) {
        spares_discard_one(host);
        return wait_for(relocation, "memory on the other node");
    }

    relocation->expected = (Lookahead){
        .vm = host_start_vm(host, kernel, &spec->machine), .kernel = spec->kernel, .machine = spec->machine};
    return wait_for(relocation, "a VM to boot on the other node");
}

/* So that the pause has no download and no boot in it. */
static int prepare_vm(Relocation *relocation, const Spec *spec) {
    Cache *cache = &relocation->owner->reconciler->host.cache;
    CacheItem *kernel = cache_want(cache, CACHE_KERNEL, spec->kernel.hex),
              *image = cache_want(cache, CACHE_IMAGE, spec->image.hex);
    Lookahead *expected = &relocation->expected;

    if (kernel->state == CACHE_REFUSED || image->state == CACHE_REFUSED)
        return error_set(&relocation->failure, -EIO, "%s",
                         (kernel->state == CACHE_REFUSED ? kernel : image)->error.message);
    if (kernel->state != CACHE_READY || image->state != CACHE_READY)
        return wait_for(relocation, "the other node to download its kernel and its image");

    if (expected->vm && !streq(expected->kernel.hex, spec->kernel.hex))
        vm_discard(TAKE_PTR(expected->vm));
    if (!expected->vm)
        return boot_vm(relocation, spec, kernel);
    if (vm_state(expected->vm) == VM_BOOTING)
        return wait_for(relocation, "a VM to boot on the other node");
    if (vm_state(expected->vm) != VM_WAITING)
        return error_set(&relocation->failure, -EIO, "%s", vm_failure(expected->vm));

    vm_expect_checkpoint(expected->vm);
    return RELOCATION_REPORT__STATE__READY;
}

static void run_store(void *userdata) {
    Relocation *relocation = userdata;

    if (luggage_store(relocation->luggage, &relocation->journal, disk_receiver_path(relocation->receiver),
                      &relocation->store_failure) < 0) {
        disk_remove(relocation->sandbox.hex, NULL);
        journal_remove(relocation->sandbox.hex, NULL);
    }
}

static void finish_store(void *userdata) {
    Relocation *relocation = userdata;

    relocation->is_storing = false;
    relocation->failure = relocation->store_failure;
    if (!has_failed(relocation))
        reconciler_add_arrival(relocation->owner->reconciler, &relocation->journal);

    free(TAKE_PTR(relocation->journal.workload));
    want_pass(relocation);
}

static int store(Relocation *relocation, const Spec *spec) {
    Reconciler *reconciler = relocation->owner->reconciler;
    int r;

    relocation->luggage = message_clone(disk_receiver_luggage(relocation->receiver));
    relocation->journal = (Journal){.spec = *spec, .transit = relocation->order->id};
    r = luggage_accept(&reconciler->broker, reconciler->rounds, relocation->luggage, &relocation->journal,
                       &relocation->failure);
    if (r < 0)
        return r;

    relocation->journal.workload = xstrdup(relocation->order->spec->workload);
    relocation->is_storing = true;
    worker_submit(relocation->owner->writer, run_store, finish_store, relocation);
    return RELOCATION_REPORT__STATE__BUSY;
}

static int advance_arrival(Relocation *relocation) {
    const CargoChannel channel = make_channel(relocation, relocation->owner->writer);
    _cleanup_free_ char *disk = disk_path(relocation->sandbox.hex);
    const Sandbox *sandbox = sandbox_of(relocation);
    Spec spec;
    int r;

    if (sandbox && MAX(sandbox->journal.transit, sandbox->journal.spec.relocation) == relocation->order->id &&
        path_exists(disk))
        return RELOCATION_REPORT__STATE__ARRIVED;
    if (sandbox)
        return error_set(&relocation->failure, -EEXIST, "it has another copy of the sandbox, or a part of one");

    r = spec_from_message(relocation->order->spec, &spec, &relocation->failure);
    if (r < 0)
        return r;

    if (!relocation->receiver) {
        r = disk_receiver_new(disk, spec.machine.disk_mib * MIB, &channel, &relocation->receiver, &relocation->failure);
        if (r < 0)
            return r;
    }

    if (!isempty(disk_receiver_failure(relocation->receiver)))
        return error_set(&relocation->failure, -EIO, "%s", disk_receiver_failure(relocation->receiver));
    if (disk_receiver_luggage(relocation->receiver) && !relocation->luggage)
        return store(relocation, &spec);
    return spec.goal == GOAL_RUNNING ? prepare_vm(relocation, &spec) : RELOCATION_REPORT__STATE__READY;
}

static void drop_work(Relocation *relocation) {
    disk_sender_free(TAKE_PTR(relocation->sender));
    disk_receiver_free(TAKE_PTR(relocation->receiver));
    vm_discard(TAKE_PTR(relocation->expected.vm));
}

/* A copy that has been claimed is the sandbox itself, whatever a confused coordinator says. */
static int advance_discard(Relocation *relocation) {
    Reconciler *reconciler = relocation->owner->reconciler;
    Sandbox *sandbox = sandbox_of(relocation);
    uint64_t id = relocation->order->id;

    drop_work(relocation);
    if (sandbox && sandbox->journal.transit == id && sandbox->desired.relocation < id &&
        sandbox->journal.phase != PHASE_REMOVED) {
        if (TAKE_VALUE(sandbox->discards, id) != id)
            reconciler_wake(reconciler, sandbox);
        return RELOCATION_REPORT__STATE__BUSY;
    }

    desired_drop_forgotten(reconciler);
    return RELOCATION_REPORT__STATE__DISCARDED;
}

static int take_step(Relocation *relocation) {
    relocation->waiting_for = "";
    if (relocation->is_storing)
        return RELOCATION_REPORT__STATE__BUSY;
    if (relocation->order->step == RELOCATION_ORDER__STEP__DISCARD)
        return advance_discard(relocation);
    if (has_failed(relocation))
        return -EIO;
    return relocation->order->step == RELOCATION_ORDER__STEP__RECEIVE ? advance_arrival(relocation)
                                                                      : advance_departure(relocation);
}

static void advance(Relocation *relocation) {
    RelocationReport report = RELOCATION_REPORT__INIT;
    int state = take_step(relocation);
    uint64_t hash;

    if (state < 0)
        drop_work(relocation);

    report.id = relocation->order->id;
    report.sandbox = relocation->sandbox.hex;
    report.state = state < 0 ? RELOCATION_REPORT__STATE__FAILED : (RelocationReport__State)state;
    report.detail = state < 0 ? relocation->failure.message : (char *)relocation->waiting_for;
    report.copied_bytes = relocation->sender ? disk_sender_progress(relocation->sender)->copied_bytes : 0;
    hash = link_hash_message(&report);
    if (TAKE_VALUE(relocation->reported_hash, hash) != hash)
        relocation->owner->send_report(&report, relocation->owner->userdata);
}

static void relocation_free(Relocation *relocation) {
    map_remove(&relocation->owner->all, relocation->sandbox.hex);
    vector_remove(&relocation->owner->reconciler->host.expected, &relocation->expected);
    drop_work(relocation);
    message_free(relocation->luggage);
    message_free(relocation->order);
    free(relocation);
}

/* The sandbox's own order says when it has been settled here. By its next rest it has taken its VM. */
static bool is_over(const Relocation *relocation, usec_t now) {
    const Sandbox *sandbox = sandbox_of(relocation);

    return !relocation->is_storing && (now > relocation->ordered_usec + PATIENCE_USEC ||
                                       (sandbox && sandbox->desired.relocation >= relocation->order->id &&
                                        (relocation->sender || sandbox_is_at_rest(sandbox))));
}

void relocations_advance(Relocations *relocations) {
    usec_t now = now_monotonic();

    /* Backwards, because the last entry takes the place of one that is freed. */
    for (size_t i = relocations->all.count; i-- > 0;) {
        Relocation *relocation = relocations->all.entries[i].value;

        if (is_over(relocation, now)) {
            relocation_free(relocation);
            continue;
        }

        advance(relocation);
        if (relocation->sender)
            disk_sender_tick(relocation->sender);
    }
}

static Relocation *add_relocation(Relocations *relocations, const char *sandbox) {
    Relocation *relocation = new0(Relocation);

    if (!relocations->reader) {
        relocations->reader = worker_new(relocations->event, READING_THREADS);
        relocations->writer = worker_new(relocations->event, 1);
    }

    relocation->owner = relocations;
    STRING_COPY(relocation->sandbox.hex, sandbox);
    map_put(&relocations->all, relocation->sandbox.hex, relocation);
    vector_push(&relocations->reconciler->host.expected, &relocation->expected);
    return relocation;
}

void relocations_take_order(Relocations *relocations, const RelocationOrder *order) {
    Relocation *relocation = order->spec ? map_get(&relocations->all, order->spec->id) : NULL;

    if (!order->spec || !id_is_valid(order->spec->id) || order->id == 0 || order->id > INT64_MAX ||
        (unsigned)order->step > RELOCATION_ORDER__STEP__DISCARD)
        return;

    if (relocation && relocation->order->id != order->id) {
        if (relocation->is_storing ||
            (relocation->order->id > order->id && (relocation->sender || relocation->receiver)))
            return;
        relocation_free(TAKE_PTR(relocation));
    }

    if (!relocation)
        relocation = add_relocation(relocations, order->spec->id);
    message_free(TAKE_VALUE(relocation->order, message_clone(order)));
    relocation->ordered_usec = now_monotonic();
    relocation->reported_hash = 0;
    advance(relocation);
}

void relocations_take_parcel(Relocations *relocations, const Parcel *parcel) {
    _cleanup_message_ Cargo *cargo = message_unpack(&cargo__descriptor, parcel->contents.data, parcel->contents.len);
    Relocation *relocation;

    if (cargo && cargo->kind == CARGO__KIND__LUGGAGE) {
        Cargo *opened = cargo_open(cargo->data, relocations->secret, parcel->peer);

        message_free(TAKE_VALUE(cargo, opened));
    }

    relocation = cargo ? map_get(&relocations->all, cargo->sandbox) : NULL;
    if (!relocation || relocation->order->id != cargo->relocation || !streq(relocation->order->peer, parcel->peer))
        return;

    if (relocation->sender)
        disk_sender_take_receipt(relocation->sender, cargo);
    else if (relocation->receiver)
        disk_receiver_take(relocation->receiver, TAKE_PTR(cargo));
}
