/* Where a kernel's source comes from: a kernel.org tarball, Debian's linux-source package, or a folder. */
#pragma once

#include "lib/base/digest.h"
#include "lib/base/json.h"
#include "lib/bundle/kernel-version.h"

#define KERNEL_ORG_MIRROR "https://cdn.kernel.org/pub/linux/kernel"

typedef enum SourceKind {
    SOURCE_TARBALL,
    SOURCE_DEBIAN,
    SOURCE_FOLDER
} SourceKind;

typedef struct SourceRequest {
    const char *path;    /* or */
    const char *version; /* to download from `mirror` */
    const char *mirror;
    const char *keyring;  /* OpenPGP keys that may sign a tarball; NULL for kernel.org's release keys */
    const char *keys_url; /* where those are fetched from; NULL for kernel.org */
    const char *downloads;
} SourceRequest;

typedef struct Source {
    SourceKind kind;
    char *path;
    Digest digest;

    /* For a tarball. */
    char *signature;
    char *keyring;
    bool needs_release_key;
    bool was_downloaded;
    KernelVersion version; /* that was asked for, if it was downloaded */
} Source;

/* In a description: the text of the bundle's list of fixes, if the source came with one. It is not for the manifest. */
#define SOURCE_FIXES_KEY "listed_fixes"

/* A file from the mirror's folder for this version, unless it was downloaded before. */
int source_download(const SourceRequest *request, KernelVersion version, const char *name, char **ret_path,
                    Error *error);

/* Downloads what is missing, and hashes the source. */
int source_find(const SourceRequest *request, Source *ret, Error *error);

/* Adds the source, its signature and the keys that may sign it to a cache key. */
int source_hash_inputs(const Source *source, Hasher *hasher, Error *error);

/* Checks a tarball's signature, makes `target` the top of the tree, and describes it for the manifest. */
int source_unpack(const Source *source, const char *target, json_t **ret_description, Error *error);

void source_done(Source *source);
