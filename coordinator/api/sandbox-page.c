#include "coordinator/api/sandbox-page.h"

#include "coordinator/api/arguments.h"
#include "coordinator/api/lists.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/sandbox-description.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"

typedef enum Order {
    BY_NAME,
    OLDEST_FIRST,
    NEWEST_FIRST,
} Order;

typedef struct Walk {
    const SandboxSearch *search;
    SortedCursor cursor, end;
} Walk;

/* A tenant's sandboxes lie together, since their full names start alike. No name has a byte above 127. */
static Walk start_walk(const Fleet *fleet, const SandboxSearch *search, const char *from) {
    _cleanup_free_ char *first = full_name_make(tenant_name(search->tenant), ""),
                        *last = full_name_make(tenant_name(search->tenant), "\xff");

    return (Walk){
        .search = search,
        .cursor = sorted_map_seek(&fleet->sandboxes_by_name, strcmp(from, first) > 0 ? from : first),
        .end = sorted_map_seek(&fleet->sandboxes_by_name, last),
    };
}

static const Sandbox *walk_on(Walk *walk) {
    const SandboxSearch *search = walk->search;

    for (const SortedEntry *entry; (entry = sorted_map_next(&walk->cursor, &walk->end, search->marks));)
        if (!search->is_wanted || search->is_wanted(entry->value, search->userdata))
            return entry->value;
    return NULL;
}

static uint64_t count_all(const Fleet *fleet, const SandboxSearch *search) {
    Walk walk = start_walk(fleet, search, "");
    uint64_t count = 0;

    if (!search->is_wanted)
        return search->tenant ? search->tenant->sandboxes.count : fleet->sandboxes.count;

    while (walk_on(&walk))
        count++;
    return count;
}

static char *make_key(const Sandbox *sandbox, Order order) {
    usec_t rank = order == OLDEST_FIRST ? sandbox->created_usec : UINT64_MAX - sandbox->created_usec;

    return order == BY_NAME ? xstrdup(sandbox->name) : xasprintf(KEY_NUMBER "%s", rank, sandbox->id);
}

/* Each of these gives one more than a page, where there is one, to show that another page follows. */
static Vector select_by_name(const Fleet *fleet, const SandboxSearch *search, Paging *paging) {
    Walk walk = start_walk(fleet, search, buffer_text(&paging->after));
    Vector chosen = {0};

    for (const Sandbox *sandbox; chosen.count <= paging->limit && (sandbox = walk_on(&walk));)
        if (paging_admits(paging, sandbox->name))
            vector_push(&chosen, sandbox);
    return chosen;
}

static int compare_oldest_first(const void *left, const void *right) {
    const Sandbox *a = left, *b = right;

    return a->created_usec != b->created_usec ? CMP(a->created_usec, b->created_usec) : strcmp(a->id, b->id);
}

static int compare_newest_first(const void *left, const void *right) {
    const Sandbox *a = left, *b = right;

    return a->created_usec != b->created_usec ? CMP(b->created_usec, a->created_usec) : strcmp(a->id, b->id);
}

static Vector select_by_age(const Fleet *fleet, const SandboxSearch *search, const Paging *paging, Order order) {
    int (*compare)(const void *, const void *) = order == OLDEST_FIRST ? compare_oldest_first : compare_newest_first;
    Walk walk = start_walk(fleet, search, "");
    const Sandbox *bound = NULL;
    Vector chosen = {0};

    for (const Sandbox *sandbox; (sandbox = walk_on(&walk));) {
        _cleanup_free_ char *key = !bound || compare(sandbox, bound) < 0 ? make_key(sandbox, order) : NULL;

        if (key && paging_admits(paging, key))
            vector_push(&chosen, sandbox);

        if (chosen.count > 2 * paging->limit + 1) {
            vector_sort(&chosen, compare);
            chosen.count = paging->limit + 1;
            bound = chosen.items[paging->limit];
        }
    }

    vector_sort(&chosen, compare);
    return chosen;
}

static json_t *describe_page(const Request *request, const Vector *chosen, uint64_t limit, Order order) {
    _cleanup_free_ char *last = chosen->count > limit ? make_key(chosen->items[limit - 1], order) : NULL;
    json_t *rows = json_array();

    for (size_t i = 0; i < MIN(chosen->count, limit); i++)
        json_array_append_new(rows, describe_sandbox(request, chosen->items[i]));
    return page_make("sandboxes", rows, last);
}

int request_reply_sandboxes(Request *request, const SandboxSearch *search) {
    const Fleet *fleet = request->api->fleet;
    _cleanup_(paging_done) Paging paging = {0};
    _cleanup_vector_ Vector chosen = {0};
    bool counts = false;
    json_t *page;
    int order, r;

    order = request_query_choice(request, "order", QUERY("name", "oldest", "newest"));
    if (order < 0)
        return order;

    r = request_read_paging(request, "sandboxes", &paging);
    if (r < 0)
        return r;

    r = request_query_flag(request, "count", &counts);
    if (r < 0)
        return r;

    chosen = order == BY_NAME ? select_by_name(fleet, search, &paging) : select_by_age(fleet, search, &paging, order);
    page = describe_page(request, &chosen, paging.limit, order);
    json_object_set_new(page, "total", counts ? json_count(count_all(fleet, search)) : json_null());
    return request_reply(request, 200, page);
}
