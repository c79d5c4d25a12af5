#include "coordinator/api/arguments.h"

#include "coordinator/kernels/kernels.h"
#include "lib/base/text.h"

int request_parse_body(Request *request) {
    const Buffer *bytes = http_body(request->http);
    int r;

    request->body.name = "the request";
    if (bytes->size == 0) {
        request->body.root = json_object();
        return 0;
    }

    r = json_parse(request->body.name, bytes->data, bytes->size, &request->body.root, &request->error);
    if (r < 0)
        return r;

    request_describe_action(request);
    return 0;
}

int request_read_body(Request *request, const Field *fields, void *target) {
    int r;

    r = request_parse_body(request);
    if (r < 0)
        return r;

    return schema_read(&request->body, fields, target, &request->error);
}

int request_read_empty_body(Request *request) {
    static const Field none[] = {{0}};

    return request_read_body(request, none, request);
}

int request_check_name(Request *request) {
    if (!name_is_valid(request->parameter))
        return error_set(&request->error, -EINVAL, "a name must be " NAME_RULE);
    return 0;
}

int request_query_choice(Request *request, const char *name, const char *const *choices) {
    return http_query_choice(request->http, name, choices, &request->error);
}

int request_query_flag(Request *request, const char *name, bool *ret) {
    return http_query_flag(request->http, name, ret, &request->error);
}

int request_query_count(Request *request, const char *name, uint64_t min, uint64_t max, uint64_t *ret) {
    const char *value = http_query(request->http, name);
    uint64_t count = *ret;

    if (value && (parse_uint(value, &count) < 0 || count < min || count > max))
        return error_set(&request->error, -EINVAL, "\"%s\" must be a number from %" PRIu64 " to %" PRIu64, name, min,
                         max);

    *ret = count;
    return 0;
}

int request_query_time(Request *request, const char *name, usec_t *ret) {
    const char *value = http_query(request->http, name);

    if (value && parse_time(value, ret) < 0)
        return error_set(&request->error, -EINVAL, "\"%s\" must be a date such as 2026-08-01, or an RFC 3339 time",
                         name);
    return 0;
}

const char *request_query_text(const Request *request, const char *name) {
    return text_or(http_query(request->http, name), "");
}

int request_query_words(Request *request, const char *name, const char **ret) {
    if (strlen(request_query_text(request, name)) > SEARCH_LENGTH_MAX)
        return error_set(&request->error, -EINVAL, "\"%s\" may have %d bytes", name, SEARCH_LENGTH_MAX);

    *ret = http_query(request->http, name);
    return 0;
}

int request_query_filter(Request *request, const char *name, const char *const *choices, int *ret) {
    int index = request_query_choice(request, name, choices);

    if (index < 0)
        return index;

    *ret = http_query(request->http, name) ? index : -1;
    return 0;
}

int request_query_kernel(Request *request, const char *name, Digest *ret) {
    const char *reference = http_query(request->http, name);
    Kernel *kernel;
    int r;

    if (!reference)
        return 0;

    r = kernel_find(request->api->fleet, reference, &kernel, &request->error);
    if (r < 0)
        return r;

    STRING_COPY(ret->hex, kernel->digest);
    return 0;
}
