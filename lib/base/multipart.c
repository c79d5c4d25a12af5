#include "lib/base/multipart.h"

#include "lib/base/text.h"

#define CHUNK_SIZE (64 * KIB)
#define FORM_TYPE "multipart/form-data"
#define DISPOSITION "Content-Disposition:"

/* Browsers write a quote and a line's end as percent escapes, and some other clients use a backslash. */
static char *read_quoted(const char **cursor) {
    static const struct {
        const char *escape, *text;
    } escapes[] = {{"%22", "\""}, {"%0D", "\r"}, {"%0A", "\n"}, {"\\\"", "\""}, {"\\\\", "\\"}};
    Buffer value = BUFFER(SIZE_MAX / 2);

    while (**cursor != '\0' && **cursor != '"') {
        const char *text = *cursor, *rest = *cursor + 1;

        ARRAY_FOREACH(entry, escapes, ELEMENTSOF(escapes))
            if (startswith(*cursor, entry->escape)) {
                text = entry->text;
                rest = startswith(*cursor, entry->escape);
            }
        buffer_append(&value, text, 1);
        *cursor = rest;
    }
    return buffer_text(&value);
}

/* From a header's "; NAME=VALUE; ...". NULL if it has none of that name. */
static char *find_parameter(const char *header, const char *name) {
    for (const char *cursor = header; (cursor = strchr(cursor, ';'));) {
        const char *key = cursor + 1 + strspn(cursor + 1, " \t");
        size_t length = strcspn(key, "=;");
        _cleanup_free_ char *value = NULL;

        cursor = key + length;
        if (*cursor != '=')
            continue;

        cursor++;
        if (*cursor == '"') {
            cursor++;
            value = read_quoted(&cursor);
        } else
            value = xstrndup(cursor, strcspn(cursor, "; \t"));

        if (length == strlen(name) && strncasecmp(key, name, length) == 0)
            return TAKE_PTR(value);
    }
    return NULL;
}

char *multipart_find_boundary(const char *content_type) {
    _cleanup_free_ char *boundary = find_parameter(content_type, "boundary");

    if (strncasecmp(content_type, FORM_TYPE, strlen(FORM_TYPE)) != 0 || isempty(boundary) ||
        strlen(boundary) > MULTIPART_BOUNDARY_MAX)
        return NULL;
    return TAKE_PTR(boundary);
}

/* With a line's end in front, the first delimiter is like the others, and what comes before it is like a part. */
Multipart multipart_make(const char *boundary, ByteSource source, void *userdata) {
    Multipart form = {
        .source = source,
        .userdata = userdata,
        .delimiter = xasprintf("\r\n--%s", boundary),
        .pending = BUFFER(SIZE_MAX / 2),
    };

    buffer_append_text(&form.pending, "\r\n");
    return form;
}

void multipart_done(Multipart *form) {
    buffer_done(&form->pending);
    free(form->delimiter);
    free(form->file_name);
    free(form->name);
}

/* A form says where it ends, so the source's own end is always too early. */
static int fill(Multipart *form) {
    char chunk[CHUNK_SIZE];
    ssize_t n = form->source(chunk, sizeof(chunk), form->userdata);

    if (n <= 0)
        return n < 0 ? (int)n : -EBADMSG;
    return buffer_append(&form->pending, chunk, (size_t)n);
}

ssize_t multipart_read(Multipart *form, void *target, size_t room) {
    Buffer *pending = &form->pending;
    size_t length = strlen(form->delimiter);

    for (;;) {
        const char *found = memmem(pending->data, pending->size, form->delimiter, length);
        size_t size = MIN(room, found ? (size_t)(found - pending->data) : pending->size - MIN(pending->size, length));
        int r;

        if (found || size > 0) {
            memcpy(target, pending->data, size);
            buffer_consume(pending, size);
            return (ssize_t)size;
        }

        r = fill(form);
        if (r < 0)
            return r;
    }
}

static void read_head(Multipart *form, size_t size) {
    _cleanup_free_ char *head = xstrndup(form->pending.data, size), *name = NULL, *file_name = NULL;
    const char *disposition = "";
    char *cursor = head;

    for (const char *line; (line = text_next_line(&cursor));)
        if (strncasecmp(line, DISPOSITION, strlen(DISPOSITION)) == 0)
            disposition = line;

    name = find_parameter(disposition, "name");
    file_name = find_parameter(disposition, "filename");
    string_replace(&form->name, text_or(name, ""));
    string_replace(&form->file_name, text_or(file_name, ""));
    buffer_consume(&form->pending, size);
}

int multipart_next(Multipart *form) {
    Buffer *pending = &form->pending;
    char skipped[4 * KIB];
    ssize_t n;

    while ((n = multipart_read(form, skipped, sizeof(skipped))) > 0)
        continue;
    if (n < 0)
        return (int)n;

    for (;;) {
        const char *rest = pending->data + strlen(form->delimiter), *end = strstr(rest, "\r\n\r\n");
        int r;

        if (startswith(rest, "--"))
            return 0;
        if ((size_t)((end ? end : pending->data + pending->size) - rest) > MULTIPART_HEAD_MAX)
            return -EBADMSG;
        if (end) {
            read_head(form, (size_t)(end - pending->data) + strlen("\r\n\r\n"));
            return 1;
        }

        r = fill(form);
        if (r < 0)
            return r;
    }
}
