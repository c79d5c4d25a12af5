/* Root filesystem images. */
#include "coordinator/fleet/images.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/lists.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/jobs/images.h"
#include "coordinator/model/paths.h"
#include "lib/base/file.h"

static json_t *describe_image(const Request *request, const void *record) {
    const Image *image = record;

    return json_build("{ss ss so so}", "name", image->name, "digest", image->digest, "size", json_count(image->size),
                      "imported", json_time(image->imported_usec));
}

static int list_images(Request *request) {
    return request_reply_list(request, "images", &request->api->fleet->images, describe_image);
}

static int render_imported(Request *request, int is_new, const void *image) {
    return request_reply(request, is_new ? 201 : 200, describe_image(request, image));
}

static int import_image(Request *request) {
    int r;

    r = request_check_name(request);
    if (r < 0)
        return r;

    request_watch_client(request);
    return image_import(request->api->jobs, request->parameter, http_body_path(request->http),
                        request_await(request, render_imported));
}

static int remove_image(Request *request) {
    Image *image;
    int r;

    r = image_find(request->api->fleet, request->parameter, &image, &request->error);
    if (r < 0)
        return r;

    r = image_remove(request->api->fleet, &request->caller, image, &request->error);
    if (r < 0)
        return r;

    return request_reply_removed(request);
}

static int send_image(Request *request) {
    _cleanup_free_ char *path = path_join(IMAGES_FOLDER, request->parameter);
    int r;

    r = image_check_fetch(request->api->fleet, &request->caller, request->parameter, &request->error);
    if (r < 0)
        return r;

    return request_reply_file(request, path);
}

const Route image_routes[] = {
    {"GET", "/v1/images", MAY_READ_OWN, list_images, QUERY(PAGING), .is_bulk = true},
    {"PUT", "/v1/images/*", MAY_OPERATE, import_image, .upload_limit = IMAGE_SIZE_MAX},
    {"DELETE", "/v1/images/*", MAY_OPERATE, remove_image},
    {"GET", "/v1/images/*/data", MAY_ACT_AS_NODE, send_image},
    {0},
};
