/* A YAML or JSON file, read into the same tree as an API body so that one validator serves both. */
#pragma once

#include "lib/base/json.h"

#define DOCUMENT_SIZE_MAX MIB
#define DOCUMENT_DEPTH_MAX 16

typedef struct Document {
    const char *name; /* how errors refer to it */
    json_t *root;

    /* For files only: the line of each top-level key, and of each item of its list as "KEY INDEX". A file's scalars are
     * all strings, because only the schema knows whether `no` or `010` was meant as text. */
    json_t *lines;
} Document;

/* An empty file is an empty mapping. `path` must outlive the document. */
int document_read(const char *path, Document *ret, Error *error);
void document_done(Document *document);

/* An error at a top-level key, with its line where that is known. Returns -EINVAL. */
int document_error(const Document *document, const char *key, Error *error, const char *format, ...) _printf_(4, 5);

/* The same for one item of the list at that key. */
int document_item_error(const Document *document, const char *key, size_t index, Error *error, const char *format, ...)
    _printf_(5, 6);

/* Puts a file's top-level keys in lower case. */
int document_lower_keys(Document *document, Error *error);
