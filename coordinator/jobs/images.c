#include "coordinator/jobs/images.h"

#include <endian.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "coordinator/fleet/images.h"
#include "coordinator/images/from-tar.h"
#include "coordinator/model/paths.h"
#include "lib/base/file.h"

#define EXT4_SUPERBLOCK_OFFSET 1024
#define EXT4_MAGIC 0xef53

typedef struct Superblock {
    uint32_t inode_count, block_count, unused[4], log_block_size, also_unused[7];
    uint16_t magic;
} Superblock;

typedef struct Import {
    Jobs *jobs;
    PendingCall *call;
    const char *name, *upload;

    Digest digest;
    uint64_t size;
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
    r = image_from_tar(import->upload, image, &import->call->is_abandoned, error);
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

    folder_list(IMAGES_FOLDER, &digests, NULL);
    VECTOR_FOREACH(const char, digest, &digests) {
        _cleanup_free_ char *path = path_join(IMAGES_FOLDER, digest);

        if (!image_is_used(jobs->fleet, digest))
            store_remove_file(jobs->store, path);
    }
}

void images_note(Jobs *jobs, RecordKind kind) {
    if (kind == RECORD_IMAGE)
        store_when_settled(jobs->store, remove_unused_files, jobs);
}

/* This runs on the loop, so that remove_unused_files() cannot come between the file and its record. */
static int keep_image(const Import *import, Image **ret, Error *error) {
    _cleanup_free_ char *path = path_join(IMAGES_FOLDER, import->digest.hex);
    Jobs *jobs = import->jobs;
    int r;

    r = file_commit(import->upload, path, error);
    if (r < 0)
        return r;

    store_note_file(jobs->store, path, &import->file);
    r = image_add(jobs->fleet, import->call->caller, import->name, &import->digest, import->size, ret, error);
    if (r < 0)
        store_when_settled(jobs->store, remove_unused_files, jobs);
    return r;
}

static void finish_import(void *userdata) {
    _cleanup_free_ Import *import = userdata;
    Image *image = NULL;

    if (import->result >= 0)
        import->result = keep_image(import, &image, import->call->error);
    call_finish(import->call, import->result, image);
}

int image_import(Jobs *jobs, const char *name, const char *upload, PendingCall *call) {
    const Import import = {.jobs = jobs, .call = call, .name = name, .upload = upload};
    int r;

    r = caller_check(call->caller, MAY_OPERATE, call->error);
    if (r < 0)
        return r;

    worker_submit(jobs->image_worker, run_import, finish_import, xmemdup(&import, sizeof(import)));
    return 0;
}
