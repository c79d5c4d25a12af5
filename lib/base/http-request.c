/* Reads what a request's head says: its path, headers, cookies and query. */
#include "lib/base/http-request.h"

#include "lib/base/text.h"

#define BEARER_PREFIX "Bearer "

const char *http_method(const HttpRequest *request) {
    return request->method;
}

const char *http_path(const HttpRequest *request) {
    return request->path;
}

bool http_path_matches(const HttpRequest *request, const char *pattern, char **first, char **second) {
    char **parameters[] = {first, second};
    const char *path = request->path;

    ARRAY_FOREACH(parameter, parameters, ELEMENTSOF(parameters)) {
        size_t before = strcspn(pattern, "*"), length;

        if (pattern[before] == '\0')
            break;
        if (strncmp(pattern, path, before) != 0 || (length = strcspn(path + before, "/")) == 0)
            return false;

        free(**parameter);
        **parameter = xstrndup(path + before, length);
        pattern += before + 1;
        path += before + length;
    }
    return streq(pattern, path);
}

const char *http_bearer(const HttpRequest *request) {
    const char *header = text_or(http_header(request, MHD_HTTP_HEADER_AUTHORIZATION), "");

    return strncasecmp(header, BEARER_PREFIX, strlen(BEARER_PREFIX)) == 0 ? header + strlen(BEARER_PREFIX) : "";
}

const char *http_header(const HttpRequest *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

typedef struct HeaderSearch {
    const char *prefix;
    Vector found;
} HeaderSearch;

static enum MHD_Result note_header(void *userdata, enum MHD_ValueKind kind, const char *name, const char *value) {
    HeaderSearch *search = userdata;

    if (strncasecmp(name, search->prefix, strlen(search->prefix)) == 0)
        vector_push(&search->found, xstrdup(name));
    return MHD_YES;
}

Vector http_list_headers(const HttpRequest *request, const char *prefix) {
    HeaderSearch search = {.prefix = prefix};

    MHD_get_connection_values(request->connection, MHD_HEADER_KIND, note_header, &search);
    return search.found;
}

const char *http_cookie(const HttpRequest *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_COOKIE_KIND, name);
}

const char *http_query(const HttpRequest *request, const char *name) {
    const char *value = NULL;

    if (MHD_lookup_connection_value_n(request->connection, MHD_GET_ARGUMENT_KIND, name, strlen(name), &value, NULL) !=
        MHD_YES)
        return NULL;
    return text_or(value, "");
}

typedef struct QueryCheck {
    const char *const *known;
    Vector seen;
    int result;
    Error *error;
} QueryCheck;

static enum MHD_Result check_parameter(void *userdata, enum MHD_ValueKind kind, const char *key, const char *value) {
    QueryCheck *check = userdata;

    if (!check->known || name_lookup(check->known, key) < 0)
        check->result = error_set(check->error, -EINVAL, "this route has no parameter \"%.64s\"", key);
    else if (strings_contain(&check->seen, key))
        check->result = error_set(check->error, -EINVAL, "the parameter \"%s\" is given twice", key);

    vector_push(&check->seen, key);
    return check->result < 0 ? MHD_NO : MHD_YES;
}

int http_check_query(const HttpRequest *request, const char *const *known, Error *error) {
    QueryCheck check = {.known = known, .error = error};

    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, check_parameter, &check);
    vector_done(&check.seen);
    return check.result;
}

int http_query_choice(const HttpRequest *request, const char *name, const char *const *choices, Error *error) {
    const char *value = http_query(request, name);
    int index = value ? name_lookup(choices, value) : 0;
    _cleanup_strings_ Vector known = {0};
    _cleanup_free_ char *list = NULL;

    if (index >= 0)
        return index;

    strings_add_all(&known, choices);
    list = strings_join(&known, ", ");
    return error_set(error, -EINVAL, "\"%s\" must be one of: %s", name, list);
}

int http_query_flag(const HttpRequest *request, const char *name, bool *ret, Error *error) {
    int index = http_query_choice(request, name, (const char *const[]){"false", "true", NULL}, error);

    if (index < 0)
        return index;

    if (http_query(request, name))
        *ret = index;
    return 0;
}
