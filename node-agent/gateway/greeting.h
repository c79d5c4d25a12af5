/* Finds the name that a client asks for in its first bytes. These are pure, and what they read is hostile.
 * Each gives -EAGAIN where more bytes may settle it, and -EBADMSG where none can. */
#pragma once

#include "lib/policy/rule.h"

#define GREETING_SIZE_MAX (32 * KIB)

/* The server name in a TLS ClientHello, which may span records. */
int client_hello_read(const uint8_t *data, size_t size, char ret_name[HOST_NAME_SIZE]);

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
