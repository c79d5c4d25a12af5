#include "lib/bundle/bundle.h"

#include <elf.h>

#include "lib/base/archive.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define MANIFEST_NAME "manifest.json"
#define SIGNATURE_NAME "manifest.json.minisig"

Buffer *bundle_file(const Bundle *bundle, const char *name) {
    for (size_t i = 0; i < bundle->file_count; i++)
        if (streq(bundle->files[i].name, name))
            return &bundle->files[i].contents;
    return NULL;
}

void bundle_add(Bundle *bundle, const char *name, Buffer contents) {
    *ARRAY_APPEND(bundle->files, bundle->file_count) = (BundleFile){.name = xstrdup(name), .contents = contents};
}

/* 0 if the next entry has another name. */
static int read_named(Archive *archive, const char *name, size_t limit, Buffer *ret, Error *error) {
    ArchiveEntry *entry;
    int r;

    r = archive_next(archive, &entry, error);
    if (r <= 0 || !streq(archive_entry_pathname(entry), name))
        return MIN(r, 0);

    r = archive_read_entry(archive, limit, ret, error);
    if (r < 0)
        return error_prefix(error, -EBADMSG, "cannot read its %s", name);
    return 1;
}

static int read_manifest(Bundle *bundle, Archive *archive, const Keyring *trusted, Error *error) {
    _cleanup_buffer_ Buffer manifest = {0}, signature = {0};
    int r;

    r = read_named(archive, MANIFEST_NAME, MANIFEST_SIZE_MAX, &manifest, error);
    if (r < 0)
        return r;
    if (r == 0)
        return error_set(error, -EBADMSG, "it is not a kernel bundle: it does not start with " MANIFEST_NAME);

    r = read_named(archive, SIGNATURE_NAME, SIGNATURE_SIZE_MAX, &signature, error);
    if (r < 0)
        return r;
    if (r == 0)
        return error_set(error, -EBADMSG, "it is not signed");

    r = signature_verify(trusted, signature.data, BUNDLE_LABEL, manifest.data, manifest.size, &bundle->signer, error);
    if (r < 0)
        return r;

    bundle->digest = digest_of(manifest.data, manifest.size);
    return manifest_parse(manifest.data, manifest.size, &bundle->manifest, error);
}

static int read_file(Bundle *bundle, Archive *archive, const char *name, size_t *room, Error *error) {
    const char *expected = json_string_value(json_object_get(json_at(bundle->manifest.json, "files"), name));
    _cleanup_buffer_ Buffer contents = {0};

    if (!expected)
        return error_set(error, -EBADMSG, "it holds %.200s, which its manifest does not list", name);
    if (bundle_file(bundle, name))
        return error_set(error, -EBADMSG, "it holds %.200s twice", name);

    if (archive_read_entry(archive, *room, &contents, error) < 0)
        return error_prefix(error, -EBADMSG, "cannot read its %.200s", name);
    if (!streq(digest_of(contents.data, contents.size).hex, expected))
        return error_set(error, -EBADMSG, "its %.200s does not match the manifest: it was altered or damaged", name);

    *room -= contents.size;
    bundle_add(bundle, name, TAKE_STRUCT(contents));
    return 0;
}

static bool is_kernel(const char *name) {
    return streq(name, BUNDLE_VMLINUX) || streq(name, BUNDLE_BZIMAGE);
}

static int check_complete(const Bundle *bundle, bool with_kernel, Error *error) {
    static const char *const required[] = {BUNDLE_CONFIG, BUNDLE_COMPILED, BUNDLE_TREE, BUNDLE_VMLINUX};
    json_t *files = json_at(bundle->manifest.json, "files"), *hash;
    const char *name;

    ARRAY_FOREACH(file, required, ELEMENTSOF(required))
        if (!json_object_get(files, *file))
            return error_set(error, -EBADMSG, "its manifest lists no %s", *file);

    json_object_foreach(files, name, hash)
        if (!bundle_file(bundle, name) && (with_kernel || !is_kernel(name)))
            return error_set(error, -EBADMSG, "it is cut short: %.200s is missing", name);
    return 0;
}

static int bundle_read(const char *path, const Keyring *trusted, bool with_kernel, Bundle **ret, Error *error) {
    _cleanup_(bundle_freep) Bundle *bundle = new0(Bundle);
    _cleanup_(archive_freep) Archive *archive = NULL;
    size_t room = BUNDLE_SIZE_MAX;
    ArchiveEntry *entry;
    int r;

    r = archive_open(path, ARCHIVE_PLAIN_TAR, &archive, error);
    if (r == -EBADMSG)
        return error_set(error, r, "it is not a kernel bundle, or is cut short");
    if (r < 0)
        return r;

    r = read_manifest(bundle, archive, trusted, error);
    if (r < 0)
        return r;

    while ((r = archive_next(archive, &entry, error)) > 0) {
        const char *name = archive_entry_pathname(entry);

        if (!with_kernel && is_kernel(name))
            continue;

        r = read_file(bundle, archive, name, &room, error);
        if (r < 0)
            return r;
    }
    if (r < 0)
        return r;

    r = check_complete(bundle, with_kernel, error);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(bundle);
    return 0;
}

int bundle_open(const char *path, const Keyring *trusted, Bundle **ret, Error *error) {
    return bundle_read(path, trusted, true, ret, error);
}

int bundle_open_description(const char *path, Bundle **ret, Error *error) {
    return bundle_read(path, NULL, false, ret, error);
}

int bundle_check_architecture(const Bundle *bundle, Error *error) {
    const Buffer *vmlinux = bundle_file(bundle, BUNDLE_VMLINUX);
    Elf64_Ehdr header = {0};

    if (!streq(bundle->manifest.architecture, ARCHITECTURE))
        return error_set(error, -ENOEXEC, "it is for the architecture %s, not " ARCHITECTURE,
                         bundle->manifest.architecture);

    memcpy(&header, vmlinux->data, MIN(sizeof(header), vmlinux->size));
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_machine != EM_X86_64)
        return error_set(error, -ENOEXEC, "its vmlinux is not an ELF file for the architecture " ARCHITECTURE);
    return 0;
}

static int write_archive(const Bundle *bundle, const char *manifest, const char *signature, const char *path,
                         Error *error) {
    _cleanup_(archive_freep) Archive *archive = must(archive_write_new());
    int r;

    archive_write_set_format_pax_restricted(archive);
    if (archive_write_open_filename(archive, path) != ARCHIVE_OK)
        return error_set(error, -EIO, "%s", archive_error_string(archive));

    r = archive_add(archive, MANIFEST_NAME, 0644, manifest, strlen(manifest), error);
    if (r < 0)
        return r;

    r = archive_add(archive, SIGNATURE_NAME, 0644, signature, strlen(signature), error);
    if (r < 0)
        return r;

    ARRAY_FOREACH(file, bundle->files, bundle->file_count) {
        r = archive_add(archive, file->name, 0644, file->contents.data, file->contents.size, error);
        if (r < 0)
            return r;
    }

    if (archive_write_close(archive) != ARCHIVE_OK)
        return error_set(error, -EIO, "%s", archive_error_string(archive));
    return 0;
}

int bundle_write(Bundle *bundle, json_t *description, const SecretKey *key, const char *path, Error *error) {
    _cleanup_json_ json_t *json =
        json_build("{ss si}", "format", MANIFEST_FORMAT, "format_version", MANIFEST_FORMAT_VERSION);
    _cleanup_(scratch_removep) char *partial = xasprintf("%s" PARTIAL_MARK "%s", path, id_random().hex);
    _cleanup_free_ char *manifest = NULL, *signature = NULL;
    json_t *hashes = json_object();
    int r;

    for (size_t i = 0; i < bundle->file_count; i++) {
        const BundleFile *file = &bundle->files[i];

        json_object_set_new(hashes, file->name, json_text(digest_of(file->contents.data, file->contents.size).hex));
    }
    json_object_update(json, description);
    json_object_set_new(json, "files", hashes);

    manifest = json_format(json, true);
    r = manifest_parse(manifest, strlen(manifest), &bundle->manifest, error);
    if (r < 0)
        return r;

    signature = signature_make(key, BUNDLE_LABEL, manifest, strlen(manifest));
    bundle->digest = digest_of(manifest, strlen(manifest));
    bundle->signer = key_name(key->id);

    r = write_archive(bundle, manifest, signature, partial, error);
    if (r < 0)
        return error_prefix(error, r, "cannot write %s", path);
    return file_commit(partial, path, error);
}

void bundle_free(Bundle *bundle) {
    if (!bundle)
        return;

    for (size_t i = 0; i < bundle->file_count; i++) {
        free(bundle->files[i].name);
        buffer_done(&bundle->files[i].contents);
    }
    free(bundle->files);
    manifest_done(&bundle->manifest);
    free(bundle);
}
