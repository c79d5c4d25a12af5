/* refit image: the root filesystems that sandboxes are made from. */
#include "cli/image.h"

#include <fcntl.h>
#include <unistd.h>

#include "cli/remote.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/base/tar-tree.h"
#include "lib/base/text.h"

static int print_image(const Invocation *invocation, const char *verb, const json_t *image) {
    return print_outcome(invocation->json, image, "%s image %s (%s).", verb, json_text_at(image, "name"),
                         FORMAT_SIZE(json_count_at(image, "size")));
}

int image_upload(Invocation *invocation, const char *file, const char *name, const char *origin) {
    _cleanup_free_ char *path = route("/v1/images/", name, NULL);
    _cleanup_json_ json_t *image = NULL;
    int r;

    route_add_query(&path, "origin", origin);
    r = remote_upload(invocation, "PUT", path, file, &image);
    if (r < 0)
        return r;

    return print_image(invocation, "Imported", image);
}

/* An image can be larger than /tmp, which is often in memory. */
int image_make_scratch(char **ret, Error *error) {
    _cleanup_free_ char *cache = default_cache_folder();
    int r;

    r = folder_make(cache, 0755, error);
    if (r < 0)
        return r;

    return scratch_make(cache, ret, error);
}

static int upload_folder(Invocation *invocation, const char *folder, const char *scratch, const char *name,
                         const char *origin) {
    _cleanup_free_ char *tar = path_join(scratch, "image.tar");
    _cleanup_close_ int fd = open(tar, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int r;

    if (fd < 0)
        return error_set(invocation->error, -errno, "cannot make %s: %m", tar);

    r = tar_tree_write(folder, fd, invocation->error);
    if (r < 0)
        return r;

    return image_upload(invocation, tar, name, origin);
}

static int run_import(Invocation *invocation) {
    const char *source = operand(invocation, 0), *name = text_or(option(invocation, "name"), "default");
    _cleanup_free_ char *layout = path_join(source, "oci-layout"), *manifest = path_join(source, "manifest.json");
    _cleanup_free_ char *resolved = realpath(source, NULL);
    _cleanup_(scratch_removep) char *scratch = NULL;
    const char *origin = basename(text_or(resolved, source));
    int r;

    if (!path_is_folder(source))
        return image_upload(invocation, source, name, origin);
    if (!path_exists(layout) && !path_exists(manifest))
        return error_set(invocation->error, -EINVAL,
                         "%s is a folder, and no OCI layout; make a tar of a root filesystem, which keeps its owners",
                         source);

    r = image_make_scratch(&scratch, invocation->error);
    if (r < 0)
        return r;

    return upload_folder(invocation, resolved, scratch, name, origin);
}

/* "registry.example.com/team/agent:1.2" gives "agent". */
static char *name_after(const char *reference) {
    const char *last = basename(reference);

    return xstrndup(last, strcspn(last, ":@"));
}

/* Container tools take a tag and a digest together, and go by the digest. skopeo refuses that. */
static char *format_source(const char *reference) {
    const char *last = basename(reference), *digest = strchr(last, '@');
    int length = (int)(digest ? (size_t)(last - reference) + strcspn(last, ":@") : strlen(reference));

    return xasprintf("docker://%.*s%s", length, reference, text_or(digest, ""));
}

/* skopeo finds the logins of Docker and podman, and their helpers, through the user's environment. */
static int download(const Invocation *invocation, const char *reference, const char *folder) {
    _cleanup_free_ char *source = format_source(reference), *destination = xasprintf("dir:%s", folder), *skopeo = NULL;
    _cleanup_strings_ Vector argv = {0};

    if (process_find("skopeo", &skopeo, invocation->error) < 0)
        return error_set(invocation->error, -ENOPKG, "pulling an image needs skopeo; install the package of that name");

    STRINGS_ADD(&argv, skopeo, "--override-os=linux", "--override-arch=amd64", "copy", "--quiet", "--retry-times=2");
    if (flag(invocation, "cert-dir"))
        STRINGS_ADD(&argv, "--src-cert-dir", option(invocation, "cert-dir"));
    STRINGS_ADD(&argv, source, destination);
    return process_run(&(Process){.argv = (const char *const *)argv.items, .keeps_environment = true},
                       invocation->error);
}

static int run_pull(Invocation *invocation) {
    const char *reference = text_or(startswith(operand(invocation, 0), "docker://"), operand(invocation, 0));
    _cleanup_free_ char *name = name_after(reference), *folder = NULL;
    _cleanup_(scratch_removep) char *scratch = NULL;
    int r;

    r = remote_connect(invocation);
    if (r < 0)
        return r;

    r = image_make_scratch(&scratch, invocation->error);
    if (r < 0)
        return r;

    folder = path_join(scratch, "image");
    r = download(invocation, reference, folder);
    if (r < 0)
        return error_prefix(invocation->error, r, "cannot pull %s", reference);

    return upload_folder(invocation, folder, scratch, text_or(option(invocation, "name"), name), reference);
}

static int run_save(Invocation *invocation) {
    _cleanup_free_ char *path = route("/v1/sandboxes/", operand(invocation, 0), "/image");
    _cleanup_json_ json_t *body = JSON_OBJECT({"name", json_text(operand(invocation, 1))}), *image = NULL;
    _cleanup_free_ char *text = json_format(body, false);
    int r;

    r = remote_connect(invocation);
    if (r < 0)
        return r;

    r = api_call(&invocation->api, (HttpCall){.method = "POST", .url = path, .json_body = text, .is_patient = true},
                 &image, invocation->error);
    if (r < 0)
        return r;

    return print_image(invocation, "Saved", image);
}

static int run_list(Invocation *invocation) {
    static const Column columns[] = {
        {"IMAGE", "name"},
        {"TENANT", "tenant"},
        {"DIGEST", "digest", SHOW_DIGEST},
        {"SIZE", "size", SHOW_BYTES},
        {"IMPORTED", "imported", SHOW_TIME},
        {"ORIGIN", "origin"},
        {0},
    };

    return remote_list(invocation, "/v1/images", "images", columns);
}

static int run_show(Invocation *invocation) {
    static const Column columns[] = {
        {"Image", "name"},
        {"Tenant", "tenant"},
        {"Origin", "origin"},
        {"Source digest", "source_digest"},
        {"Digest", "digest"},
        {"Size", "size", SHOW_BYTES},
        {"Imported", "imported", SHOW_TIME},
        {"User", "user"},
        {"Folder", "folder"},
        {"Environment", "environment"},
        {"Entry point (not run)", "entrypoint"},
        {"Command (not run)", "command"},
        {0},
    };
    _cleanup_free_ char *path = route("/v1/images/", operand(invocation, 0), NULL);

    return remote_show(invocation, path, columns);
}

static int run_remove(Invocation *invocation) {
    return remote_delete(invocation, "/v1/images/", "Removed image");
}

static const Option import_options[] = {{"name", "NAME", "What to call it (default: default)"}, {0}};
static const Option pull_options[] = {
    {"name", "NAME", "What to call it (default: the last part of its repository's name)"},
    {"cert-dir", "FOLDER", "The registry's CA, as a .crt file in this folder"},
    {0},
};

const Command image_commands[] = {
    {
        .name = "image pull",
        .operands = "REFERENCE",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Take an image from a registry, with the login that Docker or podman has",
        .example = "refit image pull registry.example.com/team/agent:1.2",
        .options = pull_options,
        .run = run_pull,
    },
    {
        .name = "image import",
        .operands = "FILE",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Upload a root filesystem as a tar or ext4, an OCI layout, or what `docker save` wrote",
        .example = "refit image import debian.tar.gz --name debian",
        .options = import_options,
        .run = run_import,
    },
    {
        .name = "image save",
        .operands = "SANDBOX NAME",
        .operands_min = 2,
        .operands_max = 2,
        .summary = "Make an image of a sandbox's files",
        .example = "refit image save work prepared",
        .run = run_save,
    },
    {
        .name = "image list",
        .summary = "List the images",
        .example = "refit image list",
        .run = run_list,
    },
    {
        .name = "image show",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Show where an image came from, and its user, folder and environment",
        .example = "refit image show debian",
        .run = run_show,
    },
    {
        .name = "image rm",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Remove an image that no sandbox uses",
        .example = "refit image rm debian",
        .run = run_remove,
    },
    {0},
};
