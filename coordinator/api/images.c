/* Root filesystem images. */
#include "coordinator/fleet/images.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/image-save.h"
#include "coordinator/api/lists.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/jobs/images.h"
#include "coordinator/model/paths.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"
#include "lib/machine/image-settings.h"

static json_t *describe_image(const Request *request, const void *record) {
    const Image *image = record;
    _cleanup_free_ char *tenant = full_name_tenant(image->name);

    if (!image_is_visible(request->api->fleet, &request->caller, image))
        return NULL;
    return JSON_OBJECT({"name", json_text(full_name_last_part(image->name))}, {"tenant", json_text(tenant)},
                       {"digest", json_text(image->digest)}, {"size", json_count(image->size)},
                       {"imported", json_time(image->imported_usec)}, {"origin", json_text(image->origin)},
                       {"source_digest",
                        isempty(image->source_digest) ? json_null() : json_sprintf("sha256:%s", image->source_digest)});
}

static int list_images(Request *request) {
    return request_reply_list(request, "images", &request->api->fleet->images, describe_image);
}

/* Its settings may be long, so lists leave them out. */
static json_t *describe_whole_image(const Request *request, const Image *image) {
    json_t *described = describe_image(request, image);

    json_object_update_new(described, json_build("{s{} sn sn s[] s[]}", IMAGE_ENVIRONMENT, IMAGE_USER, IMAGE_FOLDER,
                                                 IMAGE_ENTRYPOINT, IMAGE_COMMAND));
    json_object_update_new(described, json_loads(image->settings, 0, NULL));
    return described;
}

int image_render_imported(Request *request, int is_new, const void *image) {
    return request_reply(request, is_new ? 201 : 200, describe_whole_image(request, image));
}

static int check_upload(Request *request, uint64_t *limit) {
    if (strlen(request_query_text(request, "origin")) > ORIGIN_LENGTH_MAX)
        return error_set(&request->error, -EINVAL, "\"origin\" is longer than the limit of %d bytes",
                         ORIGIN_LENGTH_MAX);
    return image_check_import(request->api->jobs, &request->caller, request->parameter,
                              http_expected_size(request->http, 0), limit, &request->error);
}

static int import_image(Request *request) {
    _cleanup_free_ char *origin = text_disarm(xstrdup(request_query_text(request, "origin")));

    request_watch_client(request);
    return image_import(request->api->jobs, request->parameter, origin, http_body_path(request->http),
                        request_await(request, image_render_imported));
}

static int find_image(Request *request, Image **ret) {
    const Fleet *fleet = request->api->fleet;

    return image_find(fleet, &request->caller, caller_tenant(fleet, &request->caller), request->parameter, ret,
                      &request->error);
}

static int show_image(Request *request) {
    Image *image;
    int r;

    r = find_image(request, &image);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_whole_image(request, image));
}

static int remove_image(Request *request) {
    Image *image;
    int r;

    r = find_image(request, &image);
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
    {"GET", "/v1/images", MAY_READ_OWN, list_images, QUERY(PAGING, "tenant"), .is_bulk = true},
    {"PUT", "/v1/images/*", MAY_RUN, import_image, QUERY("origin"), .upload_limit = IMAGE_SIZE_MAX,
     .check_upload = check_upload},
    {"GET", "/v1/images/*", MAY_READ_OWN, show_image},
    {"POST", "/v1/sandboxes/*/image", MAY_RUN, image_save},
    {"DELETE", "/v1/images/*", MAY_RUN, remove_image},
    {"GET", "/v1/images/*/data", MAY_ACT_AS_NODE, send_image},
    {0},
};
