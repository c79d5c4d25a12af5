#include "kernel-builds/builder/source.h"

#include <sys/stat.h>
#include <unistd.h>

#include "kernel-builds/builder/openpgp.h"
#include "kernel-builds/builder/release-keys.h"
#include "kernel-builds/evidence/changelog.h"
#include "kernel-builds/evidence/compressed-file.h"
#include "kernel-builds/evidence/tree-version.h"
#include "lib/base/archive.h"
#include "lib/base/file.h"
#include "lib/base/http-client.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#define PACKED_SIZE_MAX GIB
#define UNPACKED_SIZE_MAX (8 * GIB)

static const char *const kind_names[] = {
    [SOURCE_TARBALL] = "tarball",
    [SOURCE_DEBIAN] = "debian",
    [SOURCE_FOLDER] = "folder",
};

int source_download(const SourceRequest *request, KernelVersion version, const char *name, char **ret_path,
                    Error *error) {
    _cleanup_free_ char *url =
        xasprintf("%s/v%u.x/%s", text_or(request->mirror, KERNEL_ORG_MIRROR), version.major, name);
    _cleanup_free_ char *path =
        xasprintf("%s/" DIGEST_SHORT "/%s", request->downloads, digest_of(url, strlen(url)).hex, name);
    _cleanup_free_ char *parent = path_parent(path);
    int r;

    if (!path_exists(path)) {
        log_info("Downloading %s", url);
        r = folder_make(parent, 0755, error);
        if (r < 0)
            return r;

        r = http_download(&(HttpCall){.url = url}, path, PACKED_SIZE_MAX, error);
        if (r < 0)
            return r;
    }

    *ret_path = TAKE_PTR(path);
    return 0;
}

static int download_tarball(const SourceRequest *request, Source *source, Error *error) {
    _cleanup_free_ char *tarball = NULL, *signature = NULL;
    KernelVersion version;
    int r;

    if (kernel_version_parse(request->version, &version) < 0)
        return error_set(error, -EINVAL, "\"%s\" is not a kernel version such as 6.1.170", request->version);

    tarball = xasprintf("linux-%s.tar.xz", FORMAT_VERSION(version));
    signature = xasprintf("linux-%s.tar.sign", FORMAT_VERSION(version));

    source->was_downloaded = true;
    source->version = version;
    r = source_download(request, version, signature, &source->signature, error);
    if (r < 0)
        return r;

    return source_download(request, version, tarball, &source->path, error);
}

static int identify_path(const char *path, Source *source, Error *error) {
    const char *extension = strstr(basename(path), ".tar");

    source->path = realpath(path, NULL);
    if (!source->path)
        return error_set(error, -EINVAL, "cannot open %s: %s", path, strerror(errno));

    if (path_is_folder(path) || endswith(path, ".deb")) {
        source->kind = path_is_folder(path) ? SOURCE_FOLDER : SOURCE_DEBIAN;
        return 0;
    }
    if (!extension)
        return error_set(error, -EINVAL, "%s is not a kernel.org tarball, a linux-source .deb or a folder", path);

    source->signature = xasprintf("%.*s.tar.sign", (int)(extension - path), path);
    if (!path_exists(source->signature))
        return error_set(error, -EINVAL, "%s has no signature: put %s beside it", path, basename(source->signature));
    return 0;
}

static int hash_folder_entry(const char *folder, const char *name, Hasher *hasher, Error *error) {
    _cleanup_free_ char *path = path_join(folder, name);
    char link[PATH_MAX] = "";
    struct stat status;
    Digest digest = {0};

    if (lstat(path, &status) < 0 || (S_ISLNK(status.st_mode) && readlink(path, link, sizeof(link) - 1) < 0))
        return error_set(error, -errno, "cannot read %s: %m", path);
    if (S_ISREG(status.st_mode) && digest_of_file(path, &digest, error) < 0)
        return -EIO;

    hasher_add_text(hasher, name);
    hasher_add_text(hasher, status.st_mode & S_IXUSR ? "x" : "-");
    hasher_add_text(hasher, link);
    hasher_add_text(hasher, digest.hex);
    return 0;
}

static int digest_of_folder(const char *folder, Digest *ret, Error *error) {
    _cleanup_strings_ Vector names = {0};
    Hasher hasher = hasher_start();
    KernelVersion version;
    int r;

    r = source_tree_version(folder, &version, error);
    if (r < 0)
        return r;

    r = folder_list_tree(folder, ".git", &names, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, name, &names) {
        r = hash_folder_entry(folder, name, &hasher, error);
        if (r < 0)
            return r;
    }

    *ret = hasher_finish(&hasher);
    return 0;
}

int source_find(const SourceRequest *request, Source *ret, Error *error) {
    _cleanup_(source_done) Source source = {.kind = SOURCE_TARBALL};
    int r;

    r = request->path ? identify_path(request->path, &source, error) : download_tarball(request, &source, error);
    if (r < 0)
        return r;

    if (source.kind == SOURCE_TARBALL && request->keyring)
        source.keyring = xstrdup(request->keyring);
    else if (source.kind == SOURCE_TARBALL) {
        source.needs_release_key = true;
        r = release_keys_fetch(text_or(request->keys_url, RELEASE_KEYS_URL), request->downloads, &source.keyring,
                               error);
        if (r < 0)
            return r;
    }

    if (source.kind == SOURCE_FOLDER)
        r = digest_of_folder(source.path, &source.digest, error);
    else
        r = digest_of_file(source.path, &source.digest, error);
    if (r < 0)
        return r;

    *ret = TAKE_STRUCT(source);
    return 0;
}

int source_hash_inputs(const Source *source, Hasher *hasher, Error *error) {
    Digest signature = {0}, keyring = {0};

    if (source->kind == SOURCE_TARBALL && (digest_of_file(source->signature, &signature, error) < 0 ||
                                           digest_of_file(source->keyring, &keyring, error) < 0))
        return -EINVAL;

    hasher_add_text(hasher, source->digest.hex);
    hasher_add_text(hasher, signature.hex);
    hasher_add_text(hasher, keyring.hex);

    /* The version that was asked for is part of the key. Otherwise a mirror could send an older release that is in the
     * cache, and its version would never be checked. */
    if (source->was_downloaded)
        hasher_add_text(hasher, FORMAT_VERSION(source->version));
    return 0;
}

/* The path of the one entry of `folder` whose name starts with `prefix`. */
static int find_only(const char *folder, const char *prefix, char **ret, Error *error) {
    _cleanup_strings_ Vector names = {0};
    const char *found = NULL;
    size_t count = 0;

    folder_list(folder, &names, NULL);
    VECTOR_FOREACH(const char, name, &names)
        if (startswith(name, prefix) && count++ == 0)
            found = name;
    if (count != 1)
        return error_set(error, -EINVAL, "expected one entry \"%s*\" in it, and found %zu", prefix, count);

    *ret = path_join(folder, found);
    return 0;
}

static int unpack_only(const char *folder, const char *prefix, const char *target, Error *error) {
    _cleanup_free_ char *path = NULL;
    int r;

    r = find_only(folder, prefix, &path, error);
    if (r < 0)
        return r;

    return archive_unpack(path, target, UNPACKED_SIZE_MAX, error);
}

/* The CVEs that the package's changelog ties to an upstream release, and those that it ties to a patch of Debian's own,
 * each with the version of the package that brought it. */
static int describe_debian_fixes(const char *scratch, json_t *description, Error *error) {
    _cleanup_free_ char *docs = path_join(scratch, "usr/share/doc"), *folder = NULL, *path = NULL, *listed = NULL;
    _cleanup_(changelog_done) Changelog changelog = {0};
    _cleanup_buffer_ Buffer text = {0};
    json_t *fixes;
    int r;

    r = find_only(docs, "linux-source-", &folder, error);
    if (r < 0)
        return r;

    /* A changelog that cannot be read closes no CVE, which is safe, so it does not fail the build. */
    path = path_join(folder, "changelog.Debian.gz");
    if (compressed_file_read(path, &text, NULL) < 0 || changelog_read(buffer_text(&text), &changelog, NULL) < 0)
        return 0;
    if (changelog.fixes.count == 0)
        return 0;

    listed = changelog_format_fixes(&changelog);
    json_object_set_new(description, SOURCE_FIXES_KEY, json_string(listed));

    fixes = json_object();
    MAP_FOREACH(const DebianFix, fix, &changelog.fixes)
        if (!kernel_version_is_set(fix->upstream) && !fix->is_reverted)
            json_object_set_new(fixes, fix->id, json_text(fix->package_version));
    return json_object_set_new(description, "debian_fixes", fixes);
}

static int unpack_debian(const Source *source, const char *scratch, const char *target, json_t *description,
                         Error *error) {
    _cleanup_free_ char *control_path = path_join(scratch, "control"), *sources = path_join(scratch, "usr/src");
    _cleanup_free_ char *control = NULL;
    int r;

    r = archive_unpack(source->path, scratch, PACKED_SIZE_MAX, error);
    if (r < 0)
        return r;

    r = unpack_only(scratch, "control.tar", scratch, error);
    if (r < 0)
        return r;

    r = unpack_only(scratch, "data.tar", scratch, error);
    if (r < 0)
        return r;

    r = file_read_text(control_path, MIB, &control, error);
    if (r < 0)
        return r;

    r = describe_debian_fixes(scratch, description, error);
    if (r < 0)
        return r;

    for (char *cursor = control, *line; (line = text_next_line(&cursor));)
        if (startswith(line, "Version:"))
            json_object_set_new(description, "debian_version", json_text(text_strip(line + strlen("Version:"))));

    return unpack_only(sources, "linux-source-", target, error);
}

/* kernel.org signs the uncompressed tar. What is unpacked is the very file that was checked. */
static int unpack_tarball(const Source *source, const char *scratch, const char *target, json_t *description,
                          Error *error) {
    _cleanup_free_ char *tar = path_join(scratch, "linux.tar"), *signer = NULL;
    int r;

    r = archive_decompress(source->path, tar, UNPACKED_SIZE_MAX, error);
    if (r < 0)
        return r;

    r = openpgp_verify(source->keyring, source->signature, tar, &signer, error);
    if (r < 0)
        return r;

    if (source->needs_release_key && !is_release_key(signer))
        return error_set(error, -EKEYREJECTED,
                         "it is signed by %s, which is none of kernel.org's release keys; --keyring trusts others",
                         signer);

    json_object_set_new(description, "signer", json_text(signer));
    return archive_unpack(tar, target, UNPACKED_SIZE_MAX, error);
}

static int copy_folder(const Source *source, const char *scratch, const char *target, json_t *description,
                       Error *error) {
    _cleanup_free_ char *copy = path_join(target, "linux");
    _cleanup_strings_ Vector names = {0}, argv = {0};
    int r;

    r = folder_make(copy, 0755, error);
    if (r < 0)
        return r;

    r = folder_list(source->path, &names, error);
    if (r < 0)
        return r;

    STRINGS_ADD(&argv, "cp", "--archive", "--no-preserve=ownership", "--target-directory", copy, "--");
    VECTOR_FOREACH(const char, name, &names)
        if (!streq(name, ".git"))
            vector_push(&argv, path_join(source->path, name));
    return process_run(&(Process){.argv = (const char *const *)argv.items}, error);
}

/* An archive's files carry the release's commit time, and Debian never patches COPYING. */
static usec_t release_time(const Source *source, const char *tree) {
    _cleanup_free_ char *path = path_join(tree, "COPYING");
    struct stat status;

    return source->kind == SOURCE_FOLDER || stat(path, &status) < 0 ? 0 : (usec_t)status.st_mtime * USEC_PER_SEC;
}

/* Unpacks below `scratch`, and finds the top of the tree there. */
static int unpack_tree(const Source *source, const char *scratch, json_t *description, char **ret_top, Error *error) {
    static int (*const unpackers[])(const Source *, const char *, const char *, json_t *, Error *) = {
        [SOURCE_TARBALL] = unpack_tarball,
        [SOURCE_DEBIAN] = unpack_debian,
        [SOURCE_FOLDER] = copy_folder,
    };
    _cleanup_free_ char *unpacked = path_join(scratch, "unpacked"), *top = NULL;
    KernelVersion version;
    int r;

    r = unpackers[source->kind](source, scratch, unpacked, description, error);
    if (r < 0)
        return r;

    r = find_only(unpacked, "", &top, error);
    if (r < 0)
        return r;

    r = source_tree_version(top, &version, error);
    if (r < 0)
        return r;

    /* A signature does not cover the file's name, so a mirror could pass off an older release. */
    if (source->was_downloaded && kernel_version_compare(version, source->version) != 0)
        return error_set(error, -EKEYREJECTED, "it holds Linux %s, and not %s", FORMAT_VERSION(version),
                         FORMAT_VERSION(source->version));

    json_object_set_new(description, "version", json_text(FORMAT_VERSION(version)));
    json_object_set_new(description, "released", json_time(release_time(source, top)));
    *ret_top = TAKE_PTR(top);
    return 0;
}

int source_unpack(const Source *source, const char *target, json_t **ret_description, Error *error) {
    _cleanup_json_ json_t *description =
        json_build("{ss ss}", "kind", kind_names[source->kind], "sha256", source->digest.hex);
    _cleanup_free_ char *parent = path_parent(target), *top = NULL;
    _cleanup_(scratch_removep) char *scratch = NULL;
    int r;

    r = scratch_make(parent, &scratch, error);
    if (r < 0)
        return r;

    r = unpack_tree(source, scratch, description, &top, error);
    if (r < 0) {

        /* A bad download would otherwise be taken from the cache for ever. */
        if (source->was_downloaded) {
            unlink(source->path);
            unlink(source->signature);
        }
        return error_prefix(error, r, "cannot use %s", source->path);
    }

    r = file_commit(top, target, error);
    if (r < 0)
        return r;

    *ret_description = TAKE_PTR(description);
    return 0;
}

void source_done(Source *source) {
    free(source->path);
    free(source->signature);
    free(source->keyring);
    *source = (Source){0};
}
