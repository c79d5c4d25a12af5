/* Every node with its sandboxes by kernel, for a picture of the whole fleet.
 *
 * A dashboard asks for it every few seconds, so the nodes are written as text and never built as JSON. None of their
 * words needs escaping. */
#include "coordinator/api/describe.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "lib/base/text.h"

static void add_count(Buffer *text, uint64_t count) {
    char digits[24], *start = digits + sizeof(digits);

    do
        *--start = (char)('0' + count % 10);
    while ((count /= 10) > 0);
    buffer_append(text, start, (size_t)(digits + sizeof(digits) - start));
}

static void add_node(Buffer *text, const Node *node, Clock now) {
    const char *const head[] = {"{\"name\":\"",      node->name,
                                "\",\"state\":\"",   presence_names[node_presence(node, now)],
                                "\",\"service\":\"", service_names[node->service],
                                "\",\"kernels\":{"};
    uint64_t running = 0;

    ARRAY_FOREACH(part, head, ELEMENTSOF(head))
        buffer_append_text(text, *part);

    ARRAY_FOREACH(count, node->by_kernel, node->by_kernel_count)
        if (count->sandboxes > 0 && !isempty(count->kernel)) {
            buffer_append_text(text, running > 0 ? ",\"" : "\"");
            buffer_append(text, count->kernel, DIGEST_SHORT_LENGTH);
            buffer_append_text(text, "\":");
            add_count(text, count->sandboxes);
            running += count->sandboxes;
        }

    buffer_append_text(text, "},\"resting\":");
    add_count(text, node->sandboxes.count - running);
    buffer_append_text(text, ",\"changing\":");
    add_count(text, node->changing);
    buffer_append_text(text, "}");
}

static int compare_publication(const void *a, const void *b) {
    return CMP(((const Kernel *)a)->published_usec, ((const Kernel *)b)->published_usec);
}

static char *format_kernels(const Fleet *fleet) {
    _cleanup_vector_ Vector kernels = map_values(&fleet->kernels);
    _cleanup_json_ json_t *list = json_array();

    vector_sort(&kernels, compare_publication);
    VECTOR_FOREACH(const Kernel, kernel, &kernels)
        json_array_append_new(list, describe_kernel_briefly(fleet, kernel->digest));
    return json_format(list, false);
}

static int show_map(Request *request) {
    const Fleet *fleet = request->api->fleet;
    _cleanup_free_ char *kernels = format_kernels(fleet);
    Buffer text = BUFFER(SSIZE_MAX);
    const char *separator = "";
    Clock now = clock_now();

    buffer_append_text(&text, "{\"kernels\":");
    buffer_append_text(&text, kernels);
    buffer_append_text(&text, ",\"nodes\":[");
    MAP_FOREACH(const Node, node, &fleet->nodes)
        if (node->service != NODE_RETIRED) {
            buffer_append_text(&text, TAKE_VALUE(separator, ","));
            add_node(&text, node, now);
        }

    buffer_append_text(&text, "]}\n");
    return request_reply_text(request, "application/json", text.data);
}

const Route fleet_map_routes[] = {
    {"GET", "/v1/fleet-map", MAY_READ_FLEET, show_map, .is_gauge = true, .is_bulk = true},
    {0},
};
