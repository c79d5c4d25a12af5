#include "kernel-builds/builder/branch.h"

#include "lib/base/file.h"
#include "lib/base/http-client.h"
#include "lib/base/json.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/bundle/long-term.h"

#define FETCH_TIMEOUT_USEC USEC_PER_MINUTE
#define APT_TIMEOUT_USEC USEC_PER_HOUR
#define PACKAGE_VERSION_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyz.+~-"

typedef struct Search {
    const Branch *branch;
    BranchHead head;
} Search;

int branch_head_compare(const BranchHead *head, KernelVersion version, const char *name) {
    int order = kernel_version_compare(head->version, version);

    return order != 0 ? order : strverscmp(head->name, name);
}

/* Keeps `name` if it is the newest so far. False unless it is a release on the branch. */
static bool note_release(Search *search, const char *name) {
    KernelVersion version;

    if (strlen(name) >= sizeof(search->head.name) || !consists_of(name, PACKAGE_VERSION_CHARACTERS) ||
        kernel_version_parse_release(name, &version) < 0 || version.candidate > 0 ||
        !kernel_version_same_branch(version, search->branch->version))
        return false;

    if (branch_head_compare(&search->head, version, name) < 0) {
        search->head.version = version;
        STRING_COPY(search->head.name, name);
    }
    return true;
}

static int fetch_releases(const char *url, json_t **ret, Error *error) {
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

    *ret = TAKE_PTR(catalogue);
    return 0;
}

static int search_releases(Search *search, Error *error) {
    _cleanup_json_ json_t *catalogue = NULL;
    int r;

    r = fetch_releases(search->branch->releases_url, &catalogue, error);
    if (r < 0)
        return r;

    JSON_FOREACH(release, json_at(catalogue, "releases"))
        if (note_release(search, json_text_at(release, "version")))
            search->head.has_ended |= json_is_true(json_at(release, "iseol"));
    return 0;
}

static int run_apt(const Branch *branch, const char *const *words, Process process, Error *error) {
    static const char *const passed[] = {"http_proxy", "https_proxy", "no_proxy"};
    _cleanup_free_ char *partial = path_join(branch->apt_folder, "lists/partial");
    _cleanup_strings_ Vector argv = {0}, environment = {0};
    int r;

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
    r = folder_make(partial, 0755, error);
    if (r < 0)
        return r;

    return process_run(&process, error);
}

/* "linux-source-6.1 | 6.1.176-1 | https://example.com/debian bookworm/main amd64 Packages" */
static int take_offer(const char *line, void *userdata) {
    const char *bar = strchr(line, '|');
    _cleanup_free_ char *version = bar ? xstrndup(bar + 1, strcspn(bar + 1, "|")) : NULL;

    if (version && endswith(line, "Packages"))
        note_release(userdata, text_strip(version));
    return 0;
}

static char *package_name(const Branch *branch) {
    return xasprintf("linux-source-%u.%u", branch->version.major, branch->version.minor);
}

static int search_apt(Search *search, Error *error) {
    _cleanup_free_ char *package = package_name(search->branch);
    int r;

    r = run_apt(search->branch, ARGV("apt-get", "update", "--error-on=any"), (Process){0}, error);
    if (r < 0)
        return r;

    return run_apt(search->branch, ARGV("apt-cache", "madison", package),
                   (Process){.on_line = take_offer, .userdata = search}, error);
}

int branch_find_head(const Branch *branch, BranchHead *ret, Error *error) {
    Search upstream = {.branch = branch}, debian = {.branch = branch};
    int r;

    if (branch->releases_url) {
        r = search_releases(&upstream, error);
        if (r < 0)
            return r;
    }

    if (branch->uses_apt) {
        r = search_apt(&debian, error);
        if (r < 0)
            return r;
    }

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

    r = path_remove(folder, error);
    if (r < 0)
        return r;

    r = folder_make(folder, 0755, error);
    if (r < 0)
        return r;

    r = run_apt(branch, ARGV("apt-get", "download", wanted), (Process){.folder = folder}, error);
    if (r < 0)
        return r;

    r = folder_list(folder, &names, error);
    if (r < 0)
        return r;

    if (names.count != 1)
        return error_set(error, -EIO, "apt left no package for %s", wanted);

    *ret_path = path_join(folder, names.items[0]);
    return 0;
}

typedef struct LongTermSearch {
    json_t *catalogue; /* may be NULL */
    KernelVersion newest;
} LongTermSearch;

/* kernel.org's word is newer than what is built in. */
static bool is_long_term(const json_t *catalogue, KernelVersion branch) {
    JSON_FOREACH(release, json_at(catalogue, "releases")) {
        KernelVersion version;

        if (kernel_version_parse(json_text_at(release, "version"), &version) == 0 &&
            kernel_version_same_branch(version, branch))
            return streq(json_text_at(release, "moniker"), "longterm") && !json_is_true(json_at(release, "iseol"));
    }
    return !catalogue && long_term_end(branch);
}

/* From a release, or from a package's name. */
static int take_branch(const char *line, void *userdata) {
    LongTermSearch *search = userdata;
    KernelVersion version;

    if (kernel_version_parse(text_or(startswith(line, "linux-source-"), line), &version) < 0)
        return 0;

    version.stable = 0;
    if (is_long_term(search->catalogue, version) && kernel_version_compare(version, search->newest) > 0)
        search->newest = version;
    return 0;
}

static int list_apt_branches(const Branch *source, LongTermSearch *search, Error *error) {
    int r;

    r = run_apt(source, ARGV("apt-get", "update", "--error-on=any"), (Process){0}, error);
    if (r < 0)
        return r;

    return run_apt(source, ARGV("apt-cache", "pkgnames", "linux-source-"),
                   (Process){.on_line = take_branch, .userdata = search}, error);
}

int branch_find_long_term(const Branch *source, KernelVersion *ret, Error *error) {
    _cleanup_json_ json_t *catalogue = NULL;
    LongTermSearch search = {0};
    int r;

    if (source->releases_url) {
        r = fetch_releases(source->releases_url, &catalogue, error);
        if (r < 0)
            return r;
    }

    search.catalogue = catalogue;
    if (source->uses_apt) {
        r = list_apt_branches(source, &search, error);
        if (r < 0)
            return r;
    } else
        JSON_FOREACH(release, json_at(catalogue, "releases"))
            take_branch(json_text_at(release, "version"), &search);

    if (!kernel_version_is_set(search.newest))
        return error_set(error, -ENOENT, "%s offers no long-term branch",
                         source->uses_apt ? "apt" : source->releases_url);

    *ret = search.newest;
    return 0;
}
