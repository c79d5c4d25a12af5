/* Root filesystem images. An ext4 file is stored as it comes, and a tar is made into one. Neither is ever mounted. */
#include <endian.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "coordinator/api/api.h"
#include "coordinator/files.h"
#include "coordinator/images/from-tar.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define IMAGES_MAX 1000
#define EXT4_SUPERBLOCK_OFFSET 1024
#define EXT4_MAGIC 0xef53

typedef struct Superblock {
    uint32_t inode_count, block_count, unused[4], log_block_size, also_unused[7];
    uint16_t magic;
} Superblock;

typedef struct Import {
    Request *request;
    const char *upload;
    Digest digest;
    uint64_t size;
    SharedFile file;
    int result;
} Import;

static json_t *describe_image(const Request *request, const void *record) {
    const Image *image = record;

    return json_build("{ss ss so so}", "name", image->name, "digest", image->digest, "size", json_count(image->size),
                      "imported", json_time(image->imported_usec));
}

static int list_images(Request *request) {
    return request_reply_list(request, "images", &request->api->fleet->images, describe_image);
}

static int check_and_share(Import *import, Error *error) {
    _cleanup_close_ int fd = open(import->upload, O_RDONLY | O_CLOEXEC);
    Superblock super = {0};
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || pread(fd, &super, sizeof(super), EXT4_SUPERBLOCK_OFFSET) < 0 ||
        fsync(fd) < 0)
        return error_set(error, -EIO, "cannot store the upload: %s", strerror(errno));

    import->size = (uint64_t)status.st_size;
    if (le16toh(super.magic) != EXT4_MAGIC || le32toh(super.log_block_size) > 6)
        return -EMEDIUMTYPE;
    if (import->size < le32toh(super.block_count) * (KIB << le32toh(super.log_block_size)))
        return error_set(error, -EINVAL, "the image is cut short: its filesystem is larger than the file");

    return digest_of_file(import->upload, &import->digest, error)
               ?: shared_file_put(store_location(import->request->api->store), import->upload, &import->file, error);
}

static void run_import(void *job) {
    _cleanup_(scratch_removep) char *image = NULL;
    Import *import = job;
    Error *error = &import->request->error;

    if (import->request->is_abandoned)
        import->result = error_set(error, -ECANCELED, "the client closed its connection");
    else
        import->result = check_and_share(import, error);
    if (import->result != -EMEDIUMTYPE)
        return;

    image = xasprintf("%s.ext4", import->upload);
    import->result = image_from_tar(import->upload, image, &import->request->is_abandoned, error);
    if (import->result < 0)
        import->result = error_prefix(error, import->result, "cannot make an image of this file");
    else if ((import->result = file_commit(image, import->upload, error)) >= 0)
        import->result = check_and_share(import, error);
}

static bool image_is_used(const Fleet *fleet, const char *digest) {
    MAP_FOREACH(const Image, image, &fleet->images)
        if (streq(image->digest, digest))
            return true;
    MAP_FOREACH(const Profile, profile, &fleet->profiles)
        if (streq(profile->image_digest, digest))
            return true;
    return false;
}

/* After a commit, so that no record that a crash would bring back can name a file that is gone. */
static void remove_unused_files(void *userdata) {
    _cleanup_strings_ Vector digests = {0};
    Api *api = userdata;

    folder_list(IMAGES_FOLDER, &digests, NULL);
    VECTOR_FOREACH(const char, digest, &digests) {
        _cleanup_free_ char *path = path_join(IMAGES_FOLDER, digest);

        if (!image_is_used(api->fleet, digest))
            store_remove_file(api->store, path);
    }
}

/* A name that is imported again points to the new image. Sandboxes keep the one that they were made from. */
static void finish_import(void *job) {
    _cleanup_free_ Import *import = job;
    _cleanup_free_ char *path = path_join(IMAGES_FOLDER, import->digest.hex);
    Request *request = import->request;
    Api *api = request->api;
    Image *image, *old = map_get(&api->fleet->images, request->parameter);

    /* Renamed here on the loop, where remove_unused_files() cannot come between the file and its record. */
    if (import->result >= 0 && !old && api->fleet->images.count >= IMAGES_MAX)
        import->result = error_set(&request->error, -EBUSY, "there are %d images, which is the limit", IMAGES_MAX);
    if (import->result >= 0)
        import->result = file_commit(import->upload, path, &request->error);
    if (import->result < 0) {
        request_fail(request, import->result);
        return;
    }

    store_note_file(api->store, path, &import->file);
    image = record_new(RECORD_IMAGE);
    string_replace(&image->name, request->parameter);
    string_replace(&image->digest, import->digest.hex);
    image->size = import->size;
    image->imported_usec = now_realtime();
    fleet_add(api->fleet, RECORD_IMAGE, image);
    record_free(RECORD_IMAGE, old);

    store_when_settled(api->store, remove_unused_files, api);
    request_reply(request, old ? 200 : 201, describe_image(request, image));
}

static int import_image(Request *request) {
    int r = request_check_name(request);

    if (r < 0)
        return r;

    request_watch_client(request);
    worker_submit(request->api->image_worker, run_import, finish_import,
                  xmemdup(&(Import){request, http_body_path(request->http)}, sizeof(Import)));
    return 0;
}

static int remove_image(Request *request) {
    Api *api = request->api;
    Image *image = map_get(&api->fleet->images, request->parameter);

    if (!image)
        return error_set(&request->error, -ENOENT, "there is no image %.80s; see `refit image list`",
                         request->parameter);

    MAP_FOREACH(const Sandbox, sandbox, &api->fleet->sandboxes)
        if (streq(sandbox->profile->image, image->name))
            return error_set(&request->error, -EBUSY, "sandbox %s was made from image %s", sandbox->name, image->name);

    fleet_delete(api->fleet, RECORD_IMAGE, image);
    store_when_settled(api->store, remove_unused_files, api);
    return request_reply(request, 200, json_build("{ss}", "name", request->parameter));
}

/* A node gets only the images of its own sandboxes. */
static int send_image(Request *request) {
    const Node *node = map_get(&request->api->fleet->nodes, request->caller.name);

    MAP_FOREACH(const Sandbox, sandbox, &node->sandboxes)
        if (streq(sandbox->profile->image_digest, request->parameter))
            return request_reply_file(request, IMAGES_FOLDER, sandbox->profile->image_digest);
    return error_set(&request->error, -ENOENT, "no sandbox on this node uses image %.80s", request->parameter);
}

const Route image_routes[] = {
    {"GET", "/v1/images", FOR_ANYONE, list_images, QUERY(PAGING), .is_bulk = true},
    {"PUT", "/v1/images/*", FOR_OPERATORS, import_image, NULL, IMAGE_SIZE_MAX},
    {"DELETE", "/v1/images/*", FOR_OPERATORS, remove_image},
    {"GET", "/v1/images/*/data", BIT(ROLE_NODE), send_image},
    {0},
};
