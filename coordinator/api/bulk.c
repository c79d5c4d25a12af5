#include "coordinator/api/bulk.h"

typedef struct BulkCaller {
    char *name;
    Vector waiting;
    size_t under_way;
} BulkCaller;

struct BulkTurn {
    BulkQueue *queue;
    BulkCaller *caller;
    bool is_at_work;
    uint64_t reply_bytes;
};

static BulkCaller *find_next_caller(const BulkQueue *queue) {
    if (queue->at_work >= BULK_AT_WORK_MAX || queue->reply_bytes > BULK_REPLY_BYTES_MAX)
        return NULL;

    VECTOR_FOREACH(BulkCaller, caller, &queue->order)
        if (caller->waiting.count > 0 && caller->under_way < BULK_PER_CALLER_MAX)
            return caller;
    return NULL;
}

static void dispatch(void *userdata) {
    BulkQueue *queue = userdata;
    BulkCaller *caller = find_next_caller(queue);
    BulkTurn *turn;
    void *request;

    if (!caller)
        return;

    request = caller->waiting.items[0];
    vector_remove_at(&caller->waiting, 0);
    vector_remove(&queue->order, caller);
    vector_push(&queue->order, caller);

    turn = new0(BulkTurn);
    *turn = (BulkTurn){.queue = queue, .caller = caller, .is_at_work = true};
    caller->under_way++;
    queue->at_work++;
    watch_trigger(&queue->dispatch);
    queue->begin(request, turn);
}

void bulk_queue_start(BulkQueue *queue, sd_event *event) {
    watch_deferred(&queue->dispatch, event, dispatch, queue);
}

void bulk_queue_add(BulkQueue *queue, const char *name, void *request) {
    BulkCaller *caller = map_get(&queue->callers, name);

    if (!caller) {
        caller = new0(BulkCaller);
        caller->name = xstrdup(name);
        map_put(&queue->callers, caller->name, caller);
        vector_push(&queue->order, caller);
    }

    vector_push(&caller->waiting, request);
    watch_trigger(&queue->dispatch);
}

void bulk_turn_reply(BulkTurn *turn, uint64_t size) {
    BulkQueue *queue = turn->queue;

    queue->at_work -= TAKE_VALUE(turn->is_at_work, false);
    turn->reply_bytes = size;
    queue->reply_bytes += size;
    watch_trigger(&queue->dispatch);
}

void bulk_turn_end(void *userdata) {
    _cleanup_free_ BulkTurn *turn = userdata;
    BulkCaller *caller;
    BulkQueue *queue;

    if (!turn)
        return;

    queue = turn->queue;
    caller = turn->caller;
    queue->at_work -= turn->is_at_work;
    queue->reply_bytes -= turn->reply_bytes;
    watch_trigger(&queue->dispatch);

    if (--caller->under_way > 0 || caller->waiting.count > 0)
        return;

    map_remove(&queue->callers, caller->name);
    vector_remove(&queue->order, caller);
    vector_done(&caller->waiting);
    free(caller->name);
    free(caller);
}
