/* refit e2b: what a program that was written for E2B needs, to run on this fleet. */
#include <glob.h>

#include "cli/image.h"
#include "cli/remote.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/client/e2b-key.h"
#include "lib/machine/image-settings.h"
#include "lib/machine/settings.h"

#define BASE_IMAGE "base"
#define BASE_PACKAGES "ca-certificates,curl,git,procps,python-is-python3,python3-pip,sudo"

/* As much as E2B's own default has. */
#define MEMORY_MIB_DEFAULT 512

#define SETTING_KEY(name, flag, unit, ...) {(flag), #name, AS_##unit},

static void print_variables(const json_t *variables) {
    const char *name;
    json_t *value;

    json_object_foreach((json_t *)variables, name, value)
        printf("export %s=%s\n", name, json_string_value(value));
}

/* The coordinator has checked that a domain is a host name, so each value is safe in a shell. */
static int run_env(Invocation *invocation) {
    static const BodyKey keys[] = {
        {"tenant", "tenant"},
        {"channel", "channel"},
        {"policy", "policy"},
        {"secret", "secrets", AS_LIST},
        {"budget", "budget", AS_BUDGET},
        {"task-budget", "task_budget", AS_BUDGET},
        MACHINE_SETTINGS(SETTING_KEY) /* each ends with a comma */
        {"label", "labels", AS_PAIRS},
        {0},
    };
    _cleanup_json_ json_t *settings = json_build("{si}", "memory_mib", MEMORY_MIB_DEFAULT), *place = NULL,
                          *variables = NULL;
    _cleanup_(text_wipep) char *key = NULL;
    int r;

    r = remote_fill_body(invocation, keys, settings);
    if (r < 0)
        return r;

    r = remote_call(invocation, "GET", "/v1/e2b", NULL, &place);
    if (r < 0)
        return r;

    key = e2b_key_make(invocation->api.token, settings);
    if (strlen(key) > E2B_KEY_LENGTH_MAX)
        return error_set(invocation->error, -EINVAL, "those settings are too long for a key");

    if (json_is_string(json_at(place, "domain")))
        variables = json_build("{sO}", "E2B_DOMAIN", json_at(place, "domain"));
    else {
        variables = json_build("{sO sO}", "E2B_API_URL", json_at(place, "local_url"), "E2B_SANDBOX_URL",
                               json_at(place, "local_url"));
        log_warning("no edge has a certificate for previews, so this works only on the edge's own machine, and with no "
                    "signed URLs and no ports");
    }

    json_object_set_new(variables, "E2B_API_KEY", json_text(key));
    print_result(invocation->json, variables, print_variables);
    return 0;
}

/* mmdebstrap runs each in a shell, with the new root as $1. */
static const char *const hooks[] = {
    "chroot \"$1\" useradd --create-home --shell /bin/bash --groups sudo user",
    "echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' >\"$1/etc/sudoers.d/user\"",
    "echo '{\"" IMAGE_USER "\": \"user\"}' >\"$1/" IMAGE_SETTINGS_NAME "\"",
    "rm -f \"$1\"/usr/lib/python3*/EXTERNALLY-MANAGED",
};

static void add_apt_sources(Vector *argv) {
    glob_t found = {0};

    glob("/etc/apt/{sources.list,sources.list.d/*.list,sources.list.d/*.sources}", GLOB_BRACE, NULL, &found);
    ARRAY_FOREACH(path, found.gl_pathv, found.gl_pathc)
        strings_add(argv, *path);
    globfree(&found);
}

static int make_base(Invocation *invocation, const char *tar) {
    _cleanup_strings_ Vector argv = {0};
    _cleanup_free_ char *program = NULL;

    if (process_find("mmdebstrap", &program, NULL) < 0)
        return error_set(invocation->error, -ENOENT, "this needs mmdebstrap; install Debian's package of that name");

    STRINGS_ADD(&argv, program, "--quiet", "--variant=apt", "--format=tar", "--include", BASE_PACKAGES,
                "--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/locale/*",
                "--dpkgopt=path-exclude=/usr/share/man/*");
    if (option(invocation, "packages"))
        vector_push(&argv, xasprintf("--include=%s", option(invocation, "packages")));
    ARRAY_FOREACH(hook, hooks, ELEMENTSOF(hooks))
        vector_push(&argv, xasprintf("--customize-hook=%s", *hook));

    /* With no suite named, it takes what this machine's sources have. */
    STRINGS_ADD(&argv, "--", "", tar);
    add_apt_sources(&argv);

    log_info("Making a Debian root filesystem, which takes a minute or two.");
    return process_run(&(Process){.argv = (const char *const *)argv.items, .keeps_environment = true},
                       invocation->error);
}

static int run_base(Invocation *invocation) {
    _cleanup_(scratch_removep) char *scratch = NULL;
    const char *output = option(invocation, "output");
    _cleanup_free_ char *tar = NULL;
    int r;

    if (output)
        return make_base(invocation, output);

    r = remote_call(invocation, "GET", "/v1/images?limit=1", NULL, NULL);
    if (r < 0)
        return r;

    r = image_make_scratch(&scratch, invocation->error);
    if (r < 0)
        return r;

    tar = path_join(scratch, "base.tar");
    r = make_base(invocation, tar);
    if (r < 0)
        return r;

    return image_upload(invocation, tar, text_or(option(invocation, "name"), BASE_IMAGE), "refit e2b base");
}

static const Option env_options[] = {
    {"tenant", "NAME", "Whose the sandboxes are (default: the token's own)"},
    {"channel", "NAME", "Their channel (default: stable)"},
    {"policy", "NAME", "What they may reach at most (default: the policy named default, or nothing)"},
    {"secret", "NAME", "A secret that they may use", .repeats = true},
    {"budget", "LIMITS", "What each may spend, as for `sandbox create`"},
    {"task-budget", "LIMITS", "The same for each command"},
    {"cpus", "N", "How many CPUs each has (default: 1)"},
    {"memory", "SIZE", "How much memory (default: 512M)"},
    {"disk", "SIZE", "The size of its writable disk (default: 1G)"},
    {"label", "KEY=VALUE", "A label for each", .repeats = true},
    {0},
};

static const Option base_options[] = {
    {"packages", "LIST", "More of Debian's packages, with commas between"},
    {"name", "NAME", "The image's name (default: " BASE_IMAGE ")"},
    {"output", "FILE", "Write a tar for `image import`, and import nothing"},
    {0},
};

const Command e2b_commands[] = {
    {
        .name = "e2b env",
        .summary = "Print the variables that point E2B's SDKs at this fleet; the key has your token in it",
        .example = "refit e2b env --policy coding-agent --budget 5",
        .options = env_options,
        .run = run_env,
    },
    {
        .name = "e2b base",
        .summary = "Make and import the image that E2B's SDKs use by default",
        .example = "refit e2b base --packages nodejs,npm,build-essential",
        .options = base_options,
        .run = run_base,
    },
    {0},
};
