#include "lib/edge/preview-heads.h"

#include <fnmatch.h>

#include "lib/base/text.h"
#include "lib/base/vector.h"

#define HEAD_END "\r\n\r\n"

/* What follows "NAME:", or NULL. */
static char *value_of(char *line, const char *name) {
    size_t length = strlen(name);

    return strncasecmp(line, name, length) == 0 && line[length] == ':' ? text_strip(line + length + 1) : NULL;
}

static void add_line(Buffer *head, const char *start, const char *rest) {
    buffer_append_text(head, start);
    buffer_append_text(head, rest);
    buffer_append_text(head, "\r\n");
}

/* From a list of NAME=VALUE, gives those that have another name. The value of the last with that one goes to `*ret`. */
static char *remove_pairs(char *list, const char *separator, const char *joint, const char *name, const char **ret) {
    _cleanup_vector_ Vector kept = {0};

    for (char *pair; (pair = strsep(&list, separator));) {
        size_t length = strcspn(pair = text_strip(pair), "= \t");

        if (length == strlen(name) && strncasecmp(pair, name, length) == 0)
            *ret = pair + length + (pair[length] != '\0');
        else
            vector_push(&kept, pair);
    }
    return strings_join(&kept, joint);
}

static void read_request_line(PreviewRequest *request, char *line) {
    _cleanup_free_ char *copy = xstrdup(line), *rest = NULL;
    char *cursor = strchr(copy, ' ') + 1, *query = strsep(&cursor, " "), *path = strsep(&query, "?");
    const char *key = NULL;

    add_line(&request->head, line, "");
    rest = remove_pairs(query, "&", "&", PREVIEW_KEY_PARAMETER, &key);
    if (!key)
        return;

    /* With more slashes it would lead to another host. */
    STRING_COPY(request->key, key);
    request->target = xasprintf("/%s%s%s", path + strspn(path, "/\\"), isempty(rest) ? "" : "?", rest);
}

static void read_cookies(PreviewRequest *request, char *value) {
    const char *key = NULL;
    _cleanup_free_ char *rest = remove_pairs(value, ";", "; ", PREVIEW_COOKIE, &key);

    if (key && isempty(request->key)) {
        STRING_COPY(request->key, key);
        request->has_cookie_key = true;
    }
    if (!isempty(rest))
        add_line(&request->head, "Cookie: ", rest);
}

typedef struct Provenance {
    const char *host, *origin, *site, *destination;
} Provenance;

/* Previews are of one site, so a browser would send the cookie with a request from any other's page. */
static bool is_foreign(const Provenance *from) {
    if (from->origin && !streq(text_or(startswith(from->origin, "https://"), ""), from->host))
        return true;
    return from->site && !streq(from->site, "same-origin") && !streq(from->site, "none") &&
           !streq(text_or(from->destination, ""), "document");
}

PreviewRequest preview_request_read(const char *data, const HttpHead *head) {
    _cleanup_free_ char *text = xstrndup(data, head->size);
    PreviewRequest request = {.head = BUFFER(2 * GREETING_SIZE_MAX)};
    char *cursor = text, *line = text_next_line(&cursor), *value;
    Provenance from = {.host = ""};

    read_request_line(&request, line);
    while (!isempty(line = text_next_line(&cursor))) {
        if ((value = value_of(line, PREVIEW_KEY_HEADER))) {
            STRING_COPY(request.key, value);
            request.has_cookie_key = false;
        } else if ((value = value_of(line, PORT_KEY_HEADER)))
            STRING_COPY(request.port_key, value);
        else if ((value = value_of(line, "Cookie")))
            read_cookies(&request, value);
        else if (!value_of(line, "Connection") && !value_of(line, "X-Forwarded-Proto") &&
                 (head->upgrades || !value_of(line, "Upgrade")))
            add_line(&request.head, line, "");

        from.host = text_or(value_of(line, "Host"), from.host);
        from.origin = text_or(value_of(line, "Origin"), from.origin);
        from.site = text_or(value_of(line, "Sec-Fetch-Site"), from.site);
        from.destination = text_or(value_of(line, "Sec-Fetch-Dest"), from.destination);
    }

    add_line(&request.head, "Connection: ", head->upgrades ? "Upgrade" : "close");
    add_line(&request.head, "X-Forwarded-Proto: https", "\r\n");
    request.is_foreign = is_foreign(&from);
    return request;
}

void preview_request_set_host(PreviewRequest *request, const char *host) {
    _cleanup_buffer_ Buffer old = TAKE_VALUE(request->head, BUFFER(2 * GREETING_SIZE_MAX));
    char *cursor = buffer_text(&old);

    for (char *line; !isempty(line = text_next_line(&cursor));) {
        const char *real = value_of(line, "Host");

        if (real) {
            add_line(&request->head, "Host: ", host);
            add_line(&request->head, "X-Forwarded-Host: ", real);
        } else if (!value_of(line, "X-Forwarded-Host"))
            add_line(&request->head, line, "");
    }
    add_line(&request->head, "", "");
}

void preview_request_done(PreviewRequest *request) {
    buffer_done(&request->head);
    free(request->target);
}

/* With no Domain, a cookie stays with the host that set it. */
static void confine_cookie(Buffer *out, char *value) {
    const char *domain;
    char *cookie = strsep(&value, ";");
    _cleanup_free_ char *attributes = remove_pairs(value, ";", "; ", "Domain", &domain);
    _cleanup_free_ char *confined = xasprintf("%s%s%s", cookie, isempty(attributes) ? "" : "; ", attributes);

    if (!strcasestr(cookie, PREVIEW_COOKIE))
        add_line(out, "Set-Cookie: ", confined);
}

/* Each of these would reach beyond the preview's own origin, or keep its connection open. */
static bool is_dropped(char *line) {
    static const char *const names[] = {"Connection", "Keep-Alive", "Clear-Site-Data", "Origin-Agent-Cluster",
                                        "Alt-Svc"};

    ARRAY_FOREACH(name, names, ELEMENTSOF(names))
        if (value_of(line, *name))
            return true;
    return false;
}

/* A browser would take a lone CR for the end of a line, and join a line that starts with a blank to the one before. */
static bool is_header(const char *line) {
    size_t length = strcspn(line, ": \t");

    return length > 0 && line[length] == ':' && !strchr(line, '\r');
}

ssize_t preview_response_rewrite(const char *data, size_t size, Buffer *out, bool *ret_is_final) {
    const char *end = memmem(data, MIN(size, GREETING_SIZE_MAX), HEAD_END, strlen(HEAD_END));
    _cleanup_buffer_ Buffer head = BUFFER(4 * GREETING_SIZE_MAX);
    _cleanup_free_ char *text = NULL;
    char *cursor, *line, *value;
    bool upgrades;

    if (!end)
        return size < GREETING_SIZE_MAX ? -EAGAIN : -EBADMSG;

    cursor = text = xstrndup(data, (size_t)(end - data));
    if (strlen(text) != (size_t)(end - data) || !startswith(text, "HTTP/1."))
        return -EBADMSG;

    line = text_next_line(&cursor);
    if (fnmatch("HTTP/1.[01] [1-5][0-9][0-9]*", line, 0) != 0 || strchr(line, '\r'))
        return -EBADMSG;

    upgrades = startswith(line + strlen("HTTP/1.1"), " 101");
    *ret_is_final = upgrades || line[strlen("HTTP/1.1 ")] != '1';
    add_line(&head, line, "");
    while ((line = text_next_line(&cursor))) {
        if (!is_header(line))
            return -EBADMSG;
        if ((value = value_of(line, "Set-Cookie")))
            confine_cookie(&head, value);
        else if (!is_dropped(line))
            add_line(&head, line, "");
    }

    if (*ret_is_final)
        add_line(&head, "Origin-Agent-Cluster: ?1\r\nConnection: ", upgrades ? "Upgrade" : "close");
    add_line(&head, "", "");
    buffer_append(out, head.data, head.size);
    return end - data + (ssize_t)strlen(HEAD_END);
}
