/* Reads multipart/form-data as it arrives, by RFC 7578. What is damaged or cut short gives -EBADMSG. */
#pragma once

#include <sys/types.h>

#include "lib/base/buffer.h"

#define MULTIPART_BOUNDARY_MAX 70
#define MULTIPART_HEAD_MAX (16 * KIB)

/* Gives how much it has read, 0 at the end, or a negative errno. */
typedef ssize_t (*ByteSource)(void *target, size_t room, void *userdata);

typedef struct Multipart {
    char *name, *file_name; /* of the current part; each may be "" */

    ByteSource source;
    void *userdata;
    char *delimiter;
    Buffer pending;
} Multipart;

/* The boundary in a Content-Type, or NULL if that is no form's. */
char *multipart_find_boundary(const char *content_type);

Multipart multipart_make(const char *boundary, ByteSource source, void *userdata);
void multipart_done(Multipart *form);

/* Skips the rest of the current part. 1 if there is another. */
int multipart_next(Multipart *form);

/* From the current part. 0 at its end. */
ssize_t multipart_read(Multipart *form, void *target, size_t room);
