/* refit kernel: build, sign, check and publish guest kernels. */
#include <unistd.h>

#include "cli/remote.h"
#include "kernel-builds/builder/branch.h"
#include "kernel-builds/builder/build.h"
#include "kernel-builds/config/kconfig.h"
#include "kernel-builds/config/self-protection.h"
#include "kernel-builds/triage/advisory.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/bundle/revocation.h"

#define JOBS_MAX 1024

static int run_keygen(Invocation *invocation) {
    _cleanup_free_ char *secret_path = xasprintf("%s.key", operand(invocation, 0));
    _cleanup_free_ char *public_path = xasprintf("%s.pub", operand(invocation, 0)), *line = NULL;
    _cleanup_(secret_key_wipe) SecretKey secret = secret_key_generate();
    PublicKey public = secret_key_public(&secret);
    _cleanup_json_ json_t *result = NULL;
    int r;

    if (path_exists(secret_path) || path_exists(public_path))
        return error_set(invocation->error, -EEXIST, "%s exists, and a key is never overwritten",
                         path_exists(secret_path) ? secret_path : public_path);

    r = secret_key_write(&secret, secret_path, invocation->error);
    if (r < 0)
        return r;

    r = public_key_write(&public, public_path, invocation->error);
    if (r < 0)
        return r;

    line = public_key_format(&public);
    result = json_build("{ss ss so so}", "key_id", key_name(public.id).hex, "public_key", line, "secret_key_file",
                        json_text(secret_path), "public_key_file", json_text(public_path));
    return print_outcome(invocation->json, result,
                         "Made key %s. Keep %s on the build machine, and list %s under trusted_keys on each node.",
                         key_name(public.id).hex, secret_path, public_path);
}

static char *cache_folder(const Invocation *invocation) {
    return isempty(option(invocation, "cache")) ? default_cache_folder() : path_absolute(option(invocation, "cache"));
}

/* "longterm" stands for the newest release of the newest long-term branch. `head` holds its name. */
static int resolve_version(const Invocation *invocation, SourceRequest *source, BranchHead *head) {
    Branch branch = {.releases_url = text_or(option(invocation, "releases-url"), KERNEL_ORG_RELEASES)};
    int r;

    if (!streq(text_or(source->version, ""), "longterm"))
        return 0;

    r = branch_find_long_term(&branch, &branch.version, invocation->error);
    if (r < 0)
        return r;

    r = branch_find_head(&branch, head, invocation->error);
    if (r < 0)
        return r;

    source->version = head->name;
    return 0;
}

static int read_series(const Invocation *invocation, Series *series) {
    _cleanup_vector_ Vector patches = arguments_values(&invocation->arguments, "patch");
    int r;

    if (flag(invocation, "series")) {
        r = series_add_list(series, option(invocation, "series"), invocation->error);
        if (r < 0)
            return r;
    }

    VECTOR_FOREACH(const char, patch, &patches) {
        r = series_add_patch(series, patch, invocation->error);
        if (r < 0)
            return r;
    }

    return 0;
}

static int read_fixes(const Invocation *invocation, const Series *series, Vector *fixes) {
    _cleanup_vector_ Vector given = arguments_values(&invocation->arguments, "fixes");

    if (given.count > 0 && series->count == 0)
        return error_set(invocation->error, -EINVAL,
                         "--fixes says what the patches fix, so it needs --patch or --series");

    VECTOR_FOREACH(const char, text, &given) {
        char id[CVE_ID_SIZE];

        if (cve_id_parse(text, id, invocation->error) < 0)
            return error_prefix(invocation->error, -EINVAL, "--fixes");
        strings_add(fixes, id);
    }
    return 0;
}

static int read_disabled(const Invocation *invocation, Vector *disabled) {
    _cleanup_vector_ Vector given = arguments_values(&invocation->arguments, "disable");

    VECTOR_FOREACH(const char, text, &given) {
        char *name = kconfig_option_name(text);

        if (!name)
            return error_set(invocation->error, -EINVAL, "--disable takes an option's name, such as CONFIG_IO_URING");
        vector_push(disabled, name);
    }
    strings_sort(disabled);
    return 0;
}

static int check_build_options(const Invocation *invocation, BuildRequest *request) {
    _cleanup_free_ char *folder = path_parent(text_or(option(invocation, "output"), "."));
    int profile = name_lookup(kernel_profile_names, text_or(option(invocation, "profile"), "default"));
    uint64_t *jobs = &request->jobs;
    Error *error = invocation->error;

    if (profile < 0)
        return error_set(error, -EINVAL, "--profile must be default or containers");
    request->profile = (KernelProfile)profile;

    if (flag(invocation, "source") == flag(invocation, "version"))
        return error_set(error, -EINVAL, "give either --source or --version");
    if (!flag(invocation, "key"))
        return error_set(error, -EINVAL, "give the signing key with --key; `refit kernel keygen` makes one");
    if (flag(invocation, "jobs") && (parse_uint(option(invocation, "jobs"), jobs) < 0 || *jobs < 1 || *jobs > JOBS_MAX))
        return error_set(error, -EINVAL, "--jobs must be a number from 1 to %d", JOBS_MAX);
    if (access(folder, W_OK) < 0)
        return error_set(error, -EINVAL, "cannot write the bundle to %s: %s", folder, strerror(errno));
    return 0;
}

static json_t *describe_bundle(const Bundle *bundle, const char *path) {
    json_t *description =
        json_build("{ss so ss}", "digest", bundle->digest.hex, "file", json_text(path), "signer", bundle->signer.hex);

    json_object_update_missing(description, bundle->manifest.json);
    return description;
}

static int run_build(Invocation *invocation) {
    _cleanup_vector_ Vector fragments = arguments_values(&invocation->arguments, "config");
    _cleanup_free_ char *cache = cache_folder(invocation);
    _cleanup_(build_result_done) BuildResult result = {0};
    _cleanup_(secret_key_wipe) SecretKey key = {0};
    _cleanup_(series_done) Series series = {0};
    _cleanup_strings_ Vector fixes = {0}, disabled = {0};
    _cleanup_json_ json_t *description = NULL;
    BuildRequest request = {
        .source = {.path = option(invocation, "source"),
                   .version = option(invocation, "version"),
                   .mirror = option(invocation, "mirror"),
                   .keyring = option(invocation, "keyring"),
                   .keys_url = option(invocation, "keys-url")},
        .series = &series,
        .fragment_paths = &fragments,
        .disabled = &disabled,
        .fixes = &fixes,
        .key = &key,
        .cache = cache,
        .output = option(invocation, "output"),
        .jobs = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN),
        .keep_tree = flag(invocation, "keep-tree"),
    };
    BranchHead head;
    int r;

    r = check_build_options(invocation, &request);
    if (r < 0)
        return r;

    r = secret_key_read(option(invocation, "key"), &key, invocation->error);
    if (r < 0)
        return r;

    r = read_series(invocation, &series);
    if (r < 0)
        return r;

    r = read_fixes(invocation, &series, &fixes);
    if (r < 0)
        return r;

    r = read_disabled(invocation, &disabled);
    if (r < 0)
        return r;

    r = resolve_version(invocation, &request.source, &head);
    if (r < 0)
        return r;

    r = build_kernel(&request, &result, invocation->error);
    if (r < 0)
        return r;

    description = describe_bundle(result.bundle, result.path);
    json_object_set_new(description, "cached", json_boolean(result.cached));
    return print_outcome(invocation->json, description, "Linux %s (" DIGEST_SHORT ") %s, boot-tested and signed: %s",
                         result.bundle->manifest.release, result.bundle->digest.hex,
                         result.cached ? "taken from the cache" : "built", result.path);
}

static bool has_kaslr(const Bundle *bundle) {
    return bundle_file(bundle, BUNDLE_BZIMAGE) &&
           strstr(buffer_text(bundle_file(bundle, BUNDLE_CONFIG)), "\nCONFIG_RANDOMIZE_BASE=y");
}

static int run_inspect(Invocation *invocation) {
    static const Column columns[] = {
        {"Kernel", "digest"},
        {"Release", "release"},
        {"Architecture", "architecture"},
        {"Profile", "profile"},
        {"Source", "source.kind"},
        {"Source version", "source.version"},
        {"Debian version", "source.debian_version"},
        {"Source SHA-256", "source.sha256"},
        {"Source signer", "source.signer"},
        {"Released", "source.released", SHOW_TIME},
        {"Built", "built", SHOW_TIME},
        {"Tools", "tools"},
        {"Patches fix", "fixes"},
        {"Disabled", "disabled"},
        {"vmlinux SHA-256", "files.vmlinux"},
        {"Signer (unchecked)", "signer"},
        {"KASLR under QEMU", "kaslr"},
        {"KSPP settings", "self_protection.has"},
        {"  lacking", "self_protection.lacks"},
        {"  too new for it", "self_protection.too_new"},
        {0},
    };
    _cleanup_(bundle_freep) Bundle *bundle = NULL;
    _cleanup_json_ json_t *description = NULL;

    if (bundle_open(operand(invocation, 0), NULL, &bundle, invocation->error) < 0)
        return error_prefix(invocation->error, -EINVAL, "cannot use %s", operand(invocation, 0));

    description = describe_bundle(bundle, operand(invocation, 0));
    json_object_set_new(description, "kaslr", json_boolean(has_kaslr(bundle)));
    json_object_set_new(description, "self_protection", self_protection_describe(bundle));
    if (invocation->json) {
        print_json(description);
        return 0;
    }

    print_record(description, columns);
    JSON_FOREACH(patch, json_at(description, "patches"))
        print_line("%-18s  %s", "Patch", json_text_at(patch, "name"));
    return 0;
}

static int open_as_a_node_would(const char *path, const Keyring *trusted, Bundle **ret, Error *error) {
    _cleanup_(bundle_freep) Bundle *bundle = NULL;
    int r;

    r = bundle_open(path, trusted, &bundle, error);
    if (r < 0)
        return r;

    r = bundle_check_architecture(bundle, error);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(bundle);
    return 0;
}

static int run_verify(Invocation *invocation) {
    _cleanup_vector_ Vector keys = arguments_values(&invocation->arguments, "key");
    _cleanup_(keyring_done) Keyring trusted = {0};
    _cleanup_(bundle_freep) Bundle *bundle = NULL;
    _cleanup_json_ json_t *description = NULL;
    const char *path = operand(invocation, 0);
    Error *error = invocation->error;
    int r;

    if (keys.count == 0)
        return error_set(error, -EINVAL, "give a public key to trust with --key");
    r = keyring_load(&keys, ".", &trusted, error);
    if (r < 0)
        return r;

    r = open_as_a_node_would(path, &trusted, &bundle, error);
    if (r < 0)
        return error_prefix(error, r == -ENOENT ? -EINVAL : r, "a node would refuse %s", path);

    description = describe_bundle(bundle, path);
    return print_outcome(invocation->json, description, "Linux %s (" DIGEST_SHORT ") is whole, and signed by key %s.",
                         bundle->manifest.release, bundle->digest.hex, bundle->signer.hex);
}

static int run_publish(Invocation *invocation) {
    _cleanup_free_ char *path = xstrdup("/v1/kernels");
    _cleanup_json_ json_t *kernel = NULL;
    const char *digest;
    int r;

    route_add_query(&path, "channel", option(invocation, "channel"));
    r = remote_upload(invocation, "POST", path, operand(invocation, 0), &kernel);
    if (r < 0)
        return r;

    digest = json_text_at(kernel, "digest");
    if (!json_is_null(json_at(kernel, "revoked")))
        return print_outcome(invocation->json, kernel, "Linux %s (" DIGEST_SHORT ") is published, and stays revoked.",
                             json_text_at(kernel, "release"), digest);
    if (json_array_size(json_at(kernel, "current_on")) > 0)
        return print_outcome(invocation->json, kernel,
                             "Published Linux %s (" DIGEST_SHORT "). New sandboxes on channel %s boot it.",
                             json_text_at(kernel, "release"), digest,
                             json_string_value(json_array_get(json_at(kernel, "current_on"), 0)));
    return print_outcome(invocation->json, kernel,
                         "Published Linux %s (" DIGEST_SHORT "). Roll it out with `refit rollout start " DIGEST_SHORT
                         "`.",
                         json_text_at(kernel, "release"), digest, digest);
}

static int sign_revocation(Invocation *invocation, const json_t *kernel, char **ret) {
    _cleanup_(secret_key_wipe) SecretKey key = {0};
    int r;

    r = secret_key_read(option(invocation, "key"), &key, invocation->error);
    if (r < 0)
        return r;

    if (!streq(key_name(key.id).hex, json_text_at(kernel, "signer")))
        log_warning(
            "key %s did not sign this kernel; a node that does not trust it shows a warning in `refit node list`",
            key_name(key.id).hex);

    *ret = revocation_sign(&key, json_text_at(kernel, "digest"));
    return 0;
}

static int run_revoke(Invocation *invocation) {
    _cleanup_free_ char *named = route("/v1/kernels/", operand(invocation, 0), NULL), *path = NULL, *signature = NULL;
    _cleanup_json_ json_t *kernel = NULL, *reply = NULL;
    uint64_t count;
    int r;

    if (!flag(invocation, "key"))
        return error_set(invocation->error, -EINVAL,
                         "give the signing key with --key: nodes keep only a signed revocation");

    r = remote_call(invocation, "GET", named, NULL, &kernel);
    if (r < 0)
        return r;

    r = sign_revocation(invocation, kernel, &signature);
    if (r < 0)
        return r;

    path = route("/v1/kernels/", json_text_at(kernel, "digest"), "/revoke");
    r = remote_post(invocation, path, "signature", signature, (const BodyKey[]){{"reason", "reason"}, {0}}, &reply);
    if (r < 0)
        return r;

    count = json_count_at(reply, "sandbox_count");
    return print_outcome(invocation->json, reply,
                         "Revoked Linux %s (" DIGEST_SHORT "), which never boots again. %" PRIu64
                         " %s it until a rollout; see `refit sandbox list --may-run " DIGEST_SHORT "`.",
                         json_text_at(kernel, "release"), json_text_at(kernel, "digest"), count,
                         plural(count, "sandbox may still run", "sandboxes may still run"),
                         json_text_at(kernel, "digest"));
}

static int run_list(Invocation *invocation) {
    static const Column columns[] = {
        {"KERNEL", "digest", SHOW_DIGEST},
        {"RELEASE", "release"},
        {"SIGNER", "signer"},
        {"PUBLISHED", "published", SHOW_TIME},
        {"SANDBOXES", "sandboxes"},
        {"CURRENT ON", "current_on"},
        {"FAILED IN ROLLOUT", "failed_in_rollout"},
        {"REVOKED", "revoked", SHOW_TIME},
        {0},
    };

    return remote_list(invocation, "/v1/kernels", "kernels", columns);
}

static const Option build_options[] = {
    {"source", "PATH", "A kernel.org tarball with its .tar.sign, a linux-source .deb, or a folder"},
    {"version", "VERSION", "Download this release instead; \"longterm\" is the newest long-term one"},
    {"releases-url", "URL", "Where to look that up (default: kernel.org's releases.json)"},
    {"mirror", "URL", "Where to download from (default: kernel.org)"},
    {"keyring", "FILE", "OpenPGP keys that may sign the tarball (default: kernel.org's release keys)"},
    {"keys-url", "URL", "Where to download kernel.org's release keys from; their fingerprints are built in"},
    {"series", "FILE", "A quilt series of patches to apply"},
    {"patch", "FILE", "A patch to apply after those", .repeats = true},
    {"fixes", "CVE", "Sign the claim that the patches fix this CVE", .repeats = true},
    {"profile", "NAME", "default, or containers for bubblewrap, Chromium's sandbox and podman"},
    {"disable", "OPTION", "Turn this config option off", .repeats = true},
    {"config", "FILE", "A config fragment to apply after the built-in ones", .repeats = true},
    {"key", "FILE", "The secret key to sign with"},
    {"output", "FILE", "Where to write the bundle (default: named after the kernel)"},
    {"cache", "FOLDER", "Where to keep builds (default: $REFIT_CACHE, or ~/.cache/refit)"},
    {"keep-tree", NULL, "Keep the compiled tree (2 GiB), so that other patches need only a relink"},
    {"jobs", "N", "How many compilers to run (default: one a core)"},
    {0},
};

const Command kernel_commands[] = {
    {
        .name = "kernel keygen",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Make a signing key, as NAME.key and NAME.pub",
        .example = "refit kernel keygen signing",
        .run = run_keygen,
    },
    {
        .name = "kernel build",
        .summary = "Build, boot-test and sign a guest kernel",
        .example = "refit kernel build --version longterm --key signing.key",
        .options = build_options,
        .run = run_build,
    },
    {
        .name = "kernel inspect",
        .operands = "BUNDLE",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Show what a bundle holds",
        .example = "refit kernel inspect linux.bundle",
        .run = run_inspect,
    },
    {
        .name = "kernel verify",
        .operands = "BUNDLE",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Check a bundle as a node would",
        .example = "refit kernel verify linux.bundle --key signing.pub",
        .options = (const Option[]){{"key", "FILE", "A public key to trust", .repeats = true}, {0}},
        .run = run_verify,
    },
    {
        .name = "kernel publish",
        .operands = "BUNDLE",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Store a bundle on the coordinator",
        .example = "refit kernel publish linux.bundle",
        .options =
            (const Option[]){{"channel", "NAME", "The channel that takes it if it has no kernel yet (default: stable)"},
                             {0}},
        .run = run_publish,
    },
    {
        .name = "kernel revoke",
        .operands = "KERNEL",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Forbid a kernel for ever, and list the sandboxes that still run it",
        .example = "refit kernel revoke 6.1.170 --key signing.key --reason 'corrupts ext4'",
        .options = (const Option[]){{"key", "FILE", "The secret key to sign with"}, {"reason", "TEXT", "Why"}, {0}},
        .run = run_revoke,
    },
    {
        .name = "kernel list",
        .summary = "List the published kernels",
        .example = "refit kernel list",
        .run = run_list,
    },
    {0},
};
