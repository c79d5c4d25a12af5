/* A kernel bundle: one uncompressed tar file.
 *
 * The manifest comes first and its signature second, so a reader checks the signature before it parses
 * the manifest, and knows each file's hash before it reads the file. The kernel's identity is the
 * SHA-256 of the manifest. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/digest.h"
#include "lib/bundle/manifest.h"
#include "lib/bundle/minisign.h"

#define BUNDLE_SIZE_MAX (512 * MIB)
#define BUNDLE_LABEL "refit kernel manifest v1"

#define BUNDLE_CONFIG "config"
#define BUNDLE_COMPILED "compiled.txt"
#define BUNDLE_TREE "tree.txt"
#define BUNDLE_CONDITIONS "gates.txt"
#define BUNDLE_LINES "lines.txt"
#define BUNDLE_FIXES "fixes.txt"
#define BUNDLE_PATCHES "patches/"
#define BUNDLE_BZIMAGE "bzImage"
#define BUNDLE_VMLINUX "vmlinux"

typedef struct BundleFile {
    char *name;
    Buffer contents;
} BundleFile;

typedef struct Bundle {
    Digest digest;
    KeyName signer;
    Manifest manifest;
    BundleFile *files;
    size_t file_count;
} Bundle;

/* Checks the signature against `trusted` unless that is NULL, and every file against the manifest. */
int bundle_open(const char *path, const Keyring *trusted, Bundle **ret, Error *error);

/* Reads a bundle that was checked before, without the kernel itself, which is most of it. */
int bundle_open_description(const char *path, Bundle **ret, Error *error);

/* NULL if there is no such file. bundle_open() has made sure of the config, both lists and the vmlinux. */
Buffer *bundle_file(const Bundle *bundle, const char *name);

/* Fails unless both the manifest and the vmlinux are for ARCHITECTURE. */
int bundle_check_architecture(const Bundle *bundle, Error *error);

/* To make one: start from new0(Bundle), add the files, and write it with the rest of its manifest. */
void bundle_add(Bundle *bundle, const char *name, Buffer contents);
int bundle_write(Bundle *bundle, json_t *description, const SecretKey *key, const char *path, Error *error);

void bundle_free(Bundle *bundle);
DEFINE_CLEANUP(Bundle *, bundle_free)
