/* What an E2B client sends to an edge, what a guest answers, and the forms that a guest takes apart. */
#include "edge/e2b/entries.h"
#include "edge/e2b/guest-call.h"
#include "edge/e2b/replies.h"
#include "edge/e2b/translation.h"
#include "lib/base/multipart.h"
#include "lib/client/e2b-key.h"
#include "lib/edge/port-label.h"
#include "lib/policy/narrowing.h"
#include "tests/fuzz/target.h"

typedef struct Input {
    const uint8_t *data;
    size_t size, piece;
} Input;

static ssize_t give_piece(void *target, size_t room, void *userdata) {
    Input *input = userdata;
    size_t size = MIN(MIN(room, input->piece), input->size);

    memcpy(target, input->data, size);
    input->data += size;
    input->size -= size;
    return (ssize_t)size;
}

/* Of every whole part, and of how it ended. */
static Digest read_form(Input input) {
    _cleanup_(multipart_done) Multipart form = multipart_make("edge", give_piece, &input);
    Hasher all = hasher_start();
    ssize_t n;

    while ((n = multipart_next(&form)) > 0) {
        Hasher with_part = all;
        char chunk[100];

        hasher_add_text(&with_part, form.file_name);
        while ((n = multipart_read(&form, chunk, sizeof(chunk))) > 0)
            hasher_add(&with_part, chunk, (size_t)n);
        if (n < 0)
            break;
        all = with_part;
    }
    hasher_add(&all, &n, sizeof(n));
    return hasher_finish(&all);
}

static void try_routes(const GuestRoute *routes, json_t *body, const json_t *lines) {
    for (const GuestRoute *route = routes; route->method; route++) {
        GuestCall call = {.route = route, .body = {.name = "", .root = body}, .user = ""};

        if (body && route->form < FORM_DOWNLOAD)
            promise((route->read(&call) >= 0) == (call.task.spec != NULL));
        if (lines && route->render)
            json_decref(must(route->render(&call, lines)));
        message_free(call.task.spec);
        buffer_done(&call.input);
    }
}

static void try_control(json_t *body) {
    const Document document = {.name = "", .root = body};
    _cleanup_json_ json_t *request = json_object(), *network = NULL;
    _cleanup_free_ char *narrowing = NULL;
    usec_t lifetime;
    Error error;

    translate_new_sandbox(&document, request, &lifetime, &error);
    if (translate_network_update(&document, &network, &error) >= 0 && narrowing_read(network, &narrowing, &error) >= 0)
        free(narrowing_apply(narrowing, "{\"allow\":[\"*\"]}"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_buffer_ Buffer bytes = BUFFER(SIZE_MAX / 2);
    _cleanup_json_ json_t *body = json_loadb((const char *)data, size, 0, NULL), *framed = NULL, *filter = NULL,
                          *lines = NULL;

    promise(streq(read_form((Input){.data = data, .size = size, .piece = 7}).hex,
                  read_form((Input){.data = data, .size = size, .piece = size}).hex));

    buffer_append(&bytes, data, size);
    free(multipart_find_boundary(buffer_text(&bytes)));
    json_decref(e2b_key_read(bytes.data));
    port_label_read(bytes.data, &(PortLabel){0});
    translate_metadata_filter(bytes.data, &filter, NULL);
    frame_read(&bytes, &framed, NULL);

    lines = lines_take(&bytes, true);
    try_routes(process_routes, body, lines);
    try_routes(file_routes, body, lines);
    if (body)
        try_control(body);
    return 0;
}
