/* Reads HTTP/1 requests, by RFC 9112 at its strictest. These are pure, and what they read is hostile.
 * Each gives -EAGAIN where more bytes may settle it, and -EBADMSG where none can. */
#pragma once

#include "lib/policy/rule.h"

#define GREETING_SIZE_MAX (32 * KIB)

typedef struct HttpHead {
    char host[HOST_NAME_SIZE];
    size_t size;
    uint64_t body_size;
    bool is_chunked;
    bool upgrades; /* to WebSocket, in which no other host can be named */
} HttpHead;

/* The head of an HTTP/1 request. It refuses any that a server might frame, or address, in another way. */
int http_head_read(const char *data, size_t size, HttpHead *ret);

/* A chunk, from its size line on. Gives its size to the end of its data, or of the last one's trailer. */
int http_chunk_read(const char *data, size_t size, uint64_t *ret_size, bool *ret_is_last);

/* The line end after a chunk's data. */
int http_chunk_end_read(const char *data, size_t size, uint64_t *ret_size);
