#include "coordinator/jobs/images.h"

#include <endian.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "coordinator/fleet/images.h"
#include "coordinator/images/converter.h"
#include "coordinator/model/paths.h"
#include "lib/base/file.h"
#include "lib/base/host.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"
#include "lib/link/link.h"

#define EXT4_SUPERBLOCK_OFFSET 1024
#define EXT4_MAGIC 0xef53

typedef struct Superblock {
    uint32_t inode_count, block_count, unused[4], log_block_size, also_unused[7];
    uint16_t magic;
} Superblock;

typedef struct Import {
    Jobs *jobs;
    PendingCall *call;
    char name[FULL_NAME_LENGTH_MAX + 1], origin[ORIGIN_LENGTH_MAX + 1];
    const char *upload;
    uint64_t size_max;

    Digest digest;
    uint64_t size;
    ImageFacts facts;
    SharedFile file;
    int result;
} Import;

/* Fails with -EMEDIUMTYPE if the file is not ext4. */
static int check_and_share(Import *import, Error *error) {
    _cleanup_close_ int fd = open(import->upload, O_RDONLY | O_CLOEXEC);
    Superblock super = {0};
    struct stat status;
    int r;

    if (fd < 0 || fstat(fd, &status) < 0 || pread(fd, &super, sizeof(super), EXT4_SUPERBLOCK_OFFSET) < 0 ||
        fsync(fd) < 0)
        return error_set(error, -EIO, "cannot store the upload: %s", strerror(errno));

    import->size = (uint64_t)status.st_size;
    if (le16toh(super.magic) != EXT4_MAGIC || le32toh(super.log_block_size) > 6)
        return -EMEDIUMTYPE;
    if (import->size < le32toh(super.block_count) * (KIB << le32toh(super.log_block_size)))
        return error_set(error, -EINVAL, "the image is cut short: its filesystem is larger than the file");

    r = digest_of_file(import->upload, &import->digest, error);
    if (r < 0)
        return r;

    return shared_file_put(store_location(import->jobs->store), import->upload, &import->file, error);
}

static int prepare_file(Import *import, Error *error) {
    _cleanup_(scratch_removep) char *image = NULL;
    int r;

    if (import->call->is_abandoned)
        return error_set(error, -ECANCELED, "the client closed its connection");

    r = check_and_share(import, error);
    if (r != -EMEDIUMTYPE)
        return r;

    image = xasprintf("%s.ext4", import->upload);
    r = converter_run(import->upload, image, import->size_max, &import->call->is_abandoned, &import->facts, error);
    if (r < 0)
        return error_prefix(error, r, "cannot make an image of this file");

    r = file_commit(image, import->upload, error);
    if (r < 0)
        return r;

    return check_and_share(import, error);
}

static void run_import(void *userdata) {
    Import *import = userdata;

    import->result = prepare_file(import, import->call->error);
}

/* After a commit, so that no record that a crash would bring back can name a file that is gone. */
static void remove_unused_files(void *userdata) {
    _cleanup_strings_ Vector digests = {0};
    Jobs *jobs = userdata;
    _cleanup_(map_done) Map used = images_list_used(jobs->fleet);

    folder_list(IMAGES_FOLDER, &digests, NULL);
    VECTOR_FOREACH(const char, digest, &digests) {
        _cleanup_free_ char *path = path_join(IMAGES_FOLDER, digest);

        if (!map_get(&used, digest))
            store_remove_file(jobs->store, path);
    }
}

void images_note(Jobs *jobs, RecordKind kind) {
    if (kind == RECORD_IMAGE)
        store_when_settled(jobs->store, remove_unused_files, jobs);
}

/* This runs on the loop, so that remove_unused_files() cannot come between the file and its record. */
static int keep_image(Import *import, Image **ret, Error *error) {
    const Image image = {
        .name = import->name,
        .digest = import->digest.hex,
        .size = import->size,
        .origin = import->origin,
        .source_digest = import->facts.source_digest.hex,
        .settings = (char *)text_or(import->facts.settings, ""),
    };
    _cleanup_free_ char *path = path_join(IMAGES_FOLDER, import->digest.hex);
    Jobs *jobs = import->jobs;
    int r;

    r = file_commit(import->upload, path, error);
    if (r < 0)
        return r;

    store_note_file(jobs->store, path, &import->file);
    r = image_add(jobs->fleet, import->call->caller, &image, ret, error);
    if (r < 0)
        store_when_settled(jobs->store, remove_unused_files, jobs);
    return r;
}

static void finish_import(void *userdata) {
    _cleanup_free_ Import *import = userdata;
    Image *image = NULL;

    if (import->result >= 0)
        import->result = keep_image(import, &image, import->call->error);
    free(import->facts.settings);
    call_finish(import->call, import->result, image);
}

int image_check_import(const Jobs *jobs, const Caller *caller, const char *name, uint64_t size, uint64_t *ret_size_max,
                       Error *error) {
    uint64_t size_max, room = filesystem_room(".");
    int r;

    r = image_check_add(jobs->fleet, caller, name, &size_max, error);
    if (r < 0)
        return r;

    if (size > size_max && size_max < IMAGE_SIZE_MAX)
        return error_set(error, -EFBIG, "the file takes %s, and the quota for images has %s left", FORMAT_SIZE(size),
                         FORMAT_SIZE(size_max));

    /* The coordinator stops if its database cannot grow. Half is left for an upload beside the image made of it. */
    if (caller->role == ROLE_RUNNER && size > room / 2)
        return error_set(error, -EBUSY, "the fleet has no room for an image of %s; tell its operator",
                         FORMAT_SIZE(size));

    *ret_size_max = caller->role == ROLE_RUNNER ? MIN(size_max, room / 2) : size_max;
    return 0;
}

int image_import(Jobs *jobs, const char *name, const char *origin, const char *upload, PendingCall *call) {
    Import import = {.jobs = jobs, .call = call, .upload = upload};
    int r;

    r = image_check_import(jobs, call->caller, name, 0, &import.size_max, call->error);
    if (r < 0)
        return r;

    STRING_COPY(import.name, name);
    STRING_COPY(import.origin, origin);
    worker_submit(jobs->image_worker, run_import, finish_import, xmemdup(&import, sizeof(import)));
    return 0;
}
