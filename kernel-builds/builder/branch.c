#include "kernel-builds/builder/branch.h"

#include "lib/base/file.h"
#include "lib/base/http-client.h"
#include "lib/base/json.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#define FETCH_TIMEOUT_USEC USEC_PER_MINUTE
#define APT_TIMEOUT_USEC USEC_PER_HOUR
#define PACKAGE_VERSION_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyz.+~-"

typedef struct Search {
    const Branch *branch;
    BranchHead head;
} Search;

/* False unless it is a release on the branch. */
static bool consider(Search *search, const char *name) {
    KernelVersion version;

    if (strlen(name) >= sizeof(search->head.name) || !consists_of(name, PACKAGE_VERSION_CHARACTERS) ||
        kernel_version_parse_release(name, &version) < 0 || version.candidate > 0 ||
        !kernel_version_same_branch(version, search->branch->version))
        return false;

    if ((kernel_version_compare(version, search->head.version) ?: strverscmp(name, search->head.name)) > 0) {
        search->head.version = version;
        STRING_COPY(search->head.name, name);
    }
    return true;
}

static int search_releases(Search *search, Error *error) {
    const char *url = search->branch->releases_url;
    _cleanup_(http_reply_done) HttpReply reply = {0};
    _cleanup_json_ json_t *catalogue = NULL;
    int r;

    r = http_call(&(HttpCall){.url = url, .timeout_usec = FETCH_TIMEOUT_USEC}, &reply, error);
    if (r < 0)
        return r;
    if (reply.status != 200)
        return error_set(error, -EREMOTEIO, "%s answers with status %ld", url, reply.status);
    if (json_parse(url, buffer_text(&reply.body), reply.body.size, &catalogue, error) < 0)
        return -EBADMSG;
    if (json_array_size(json_at(catalogue, "releases")) == 0)
        return error_set(error, -EBADMSG, "%s lists no releases", url);

    JSON_FOREACH(release, json_at(catalogue, "releases"))
        if (consider(search, json_text_at(release, "version")))
            search->head.has_ended |= json_is_true(json_at(release, "iseol"));
    return 0;
}

static int run_apt(const Branch *branch, const char *const *words, Process process, Error *error) {
    static const char *const passed[] = {"http_proxy", "https_proxy", "no_proxy"};
    _cleanup_free_ char *partial = path_join(branch->apt_folder, "lists/partial");
    _cleanup_strings_ Vector argv = {0}, environment = {0};

    strings_add_all(&argv, words);
    vector_push(&argv, xasprintf("-oDir::State::Lists=%s/lists", branch->apt_folder));
    vector_push(&argv, xasprintf("-oDir::Cache=%s", branch->apt_folder));
    if (branch->apt_sources) {
        vector_push(&argv, xasprintf("-oDir::Etc::SourceList=%s", branch->apt_sources));
        strings_add(&argv, "-oDir::Etc::SourceParts=/dev/null");
    }

    ARRAY_FOREACH(name, passed, ELEMENTSOF(passed))
        if (getenv(*name))
            vector_push(&environment, xasprintf("%s=%s", *name, getenv(*name)));

    process.argv = (const char *const *)argv.items;
    process.environment = (const char *const *)environment.items;
    process.timeout_usec = APT_TIMEOUT_USEC;
    return folder_make(partial, 0755, error) ?: process_run(&process, error);
}

/* "linux-source-6.1 | 6.1.176-1 | https://example.com/debian bookworm/main amd64 Packages" */
static int take_offer(const char *line, void *userdata) {
    const char *bar = strchr(line, '|');
    _cleanup_free_ char *version = bar ? xstrndup(bar + 1, strcspn(bar + 1, "|")) : NULL;

    if (version && endswith(line, "Packages"))
        consider(userdata, text_strip(version));
    return 0;
}

static char *package_name(const Branch *branch) {
    return xasprintf("linux-source-%u.%u", branch->version.major, branch->version.minor);
}

int branch_find_head(const Branch *branch, BranchHead *ret, Error *error) {
    _cleanup_free_ char *package = package_name(branch);
    Search upstream = {branch}, debian = {branch};
    int r = 0;

    if (branch->releases_url)
        r = search_releases(&upstream, error);
    if (r >= 0 && branch->uses_apt)
        r = run_apt(branch, ARGV("apt-get", "update", "--error-on=any"), (Process){0}, error)
                ?: run_apt(branch, ARGV("apt-cache", "madison", package),
                           (Process){.on_line = take_offer, .userdata = &debian}, error);
    if (r < 0)
        return r;

    *ret = branch->uses_apt ? debian.head : upstream.head;
    ret->has_ended =
        isempty(ret->name) || upstream.head.has_ended || (branch->releases_url && isempty(upstream.head.name));
    return 0;
}

int branch_download_package(const Branch *branch, const BranchHead *head, char **ret_path, Error *error) {
    _cleanup_free_ char *package = package_name(branch), *wanted = xasprintf("%s=%s", package, head->name);
    _cleanup_free_ char *folder = path_join(branch->apt_folder, "package");
    _cleanup_strings_ Vector names = {0};
    int r;

    r = path_remove(folder, error) ?: folder_make(folder, 0755, error);
    if (r >= 0)
        r = run_apt(branch, ARGV("apt-get", "download", wanted), (Process){.folder = folder}, error);
    if (r >= 0)
        r = folder_list(folder, &names, error);
    if (r < 0)
        return r;
    if (names.count != 1)
        return error_set(error, -EIO, "apt left no package for %s", wanted);

    *ret_path = path_join(folder, names.items[0]);
    return 0;
}
