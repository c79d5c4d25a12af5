#include "kernel-builds/builder/build.h"

#include "kernel-builds/builder/boot-test.h"
#include "kernel-builds/builder/kbuild.h"
#include "kernel-builds/builder/source-fixes.h"
#include "kernel-builds/builder/worktree.h"
#include "kernel-builds/config/fragments.h"
#include "kernel-builds/config/symbols.h"
#include "kernel-builds/evidence/compiled.h"
#include "kernel-builds/evidence/conditions.h"
#include "kernel-builds/evidence/lines.h"
#include "kernel-builds/evidence/tree-version.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

/* Change this when the same inputs would give another result. */
#define RECIPE "refit build 3"
#define DESCRIPTION "description.json"
#define MERGED_INDEXES "merged"

typedef struct Build {
    const BuildRequest *request;
    SourceRequest source_request;
    Source source;
    Vector fragment_texts; /* one for each of the request's paths */
    char *tools;
    char *tree_folder;
    char *result_folder;
} Build;

static void build_done(Build *build) {
    source_done(&build->source);
    strings_done(&build->fragment_texts);
    free(build->tools);
    free(build->tree_folder);
    free(build->result_folder);
}

static int read_wanted_config(const Build *build, KernelVersion version, Kconfig *wanted, Error *error) {
    int r;

    for (const Fragment *fragment = builtin_fragments(build->request->profile); fragment->name; fragment++) {
        r = kconfig_add(wanted, fragment, version, error);
        if (r < 0)
            return r;
    }

    VECTOR_FOREACH(const char, text, &build->fragment_texts) {
        const Fragment fragment = {.name = build->request->fragment_paths->items[text_index], .text = text};

        r = kconfig_add(wanted, &fragment, version, error);
        if (r < 0)
            return r;
    }

    VECTOR_FOREACH(const char, option, build->request->disabled) {
        _cleanup_free_ char *line = xasprintf("%s=n", option);

        r = kconfig_add(wanted, &(Fragment){.name = "--disable", .text = line}, version, error);
        if (r < 0)
            return r;
    }

    return 0;
}

/* Kconfig ignores an unknown option that is turned off, so a mistyped name would silently remove no code. */
static int check_disabled_exist(const Vector *disabled, const char *tree, Error *error) {
    _cleanup_(symbols_done) Map symbols = {0};
    _cleanup_strings_ Vector files = {0};
    int r;

    if (disabled->count == 0)
        return 0;

    r = folder_list_tree(tree, KBUILD_OBJECTS, &files, error);
    if (r < 0)
        return r;

    r = symbols_collect(tree, &files, &symbols, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, option, disabled)
        if (!map_get(&symbols, option))
            return error_set(error, -EINVAL, "this kernel has no option %s to disable", option);

    return 0;
}

/* Reads and checks the user's fragments before anything slow. */
static int read_fragments(Build *build, Error *error) {
    _cleanup_(kconfig_done) Kconfig unused = {0};

    VECTOR_FOREACH(const char, path, build->request->fragment_paths) {
        char *text;

        if (file_read_text(path, FRAGMENT_SIZE_MAX, &text, error) < 0)
            return -EINVAL;
        vector_push(&build->fragment_texts, text);
    }
    return read_wanted_config(build, (KernelVersion){0}, &unused, error);
}

static char *cache_folder(const Build *build, const char *kind, Hasher inputs) {
    return xasprintf("%s/%s/%.32s", build->request->cache, kind, hasher_finish(&inputs).hex);
}

static int choose_folders(Build *build, Error *error) {
    const Series *series = build->request->series;
    Hasher inputs = hasher_start();
    int r;

    hasher_add_text(&inputs, RECIPE);
    hasher_add_text(&inputs, build->tools);
    r = source_hash_inputs(&build->source, &inputs, error);
    if (r < 0)
        return r;

    for (const Fragment *fragment = builtin_fragments(build->request->profile); fragment->name; fragment++)
        hasher_add_text(&inputs, fragment->text);
    VECTOR_FOREACH(const char, text, &build->fragment_texts)
        hasher_add_text(&inputs, text);
    build->tree_folder = cache_folder(build, "trees", inputs);

    for (size_t i = 0; i < series->count; i++)
        hasher_add_text(&inputs, digest_of(series->patches[i].contents.data, series->patches[i].contents.size).hex);
    VECTOR_FOREACH(const char, option, build->request->disabled)
        hasher_add_text(&inputs, option);
    build->result_folder = cache_folder(build, "kernels", inputs);
    return 0;
}

static int save_list(const char *folder, const char *name, const Vector *paths, Error *error) {
    _cleanup_free_ char *path = path_join(folder, name), *joined = strings_join(paths, "\n"),
                        *text = xasprintf("%s\n", joined);

    return file_write_text(path, text, 0644, error);
}

static int save_lists(const char *tree, const char *objects, const char *folder, Error *error) {
    _cleanup_strings_ Vector files = {0}, compiled = {0};
    _cleanup_free_ char *conditions_path = path_join(folder, BUNDLE_CONDITIONS), *conditions = NULL;
    _cleanup_free_ char *lines_path = path_join(folder, BUNDLE_LINES), *lines = NULL;
    int r;

    r = folder_list_tree(tree, KBUILD_OBJECTS, &files, error);
    if (r < 0)
        return r;

    r = compiled_files_collect(tree, objects, &files, &compiled, error);
    if (r < 0)
        return r;

    r = conditions_collect(tree, objects, &files, &compiled, &conditions, error);
    if (r < 0)
        return r;

    r = file_write_text(conditions_path, conditions, 0644, error);
    if (r < 0)
        return r;

    r = lines_collect(tree, objects, &compiled, &lines, error);
    if (r < 0)
        return r;

    r = file_write_text(lines_path, lines, 0644, error);
    if (r < 0)
        return r;

    r = save_list(folder, BUNDLE_TREE, &files, error);
    if (r < 0)
        return r;

    return save_list(folder, BUNDLE_COMPILED, &compiled, error);
}

static int save_output(const char *objects, const char *from, const char *folder, const char *to, Error *error) {
    _cleanup_free_ char *source = path_join(objects, from), *target = path_join(folder, to);
    _cleanup_buffer_ Buffer contents = {0};
    int r;

    r = file_read(source, BUNDLE_SIZE_MAX, &contents, error);
    if (r < 0)
        return r;

    return file_write(target, contents.data, contents.size, 0644, error);
}

static int save_description(const Build *build, const Worktree *worktree, const char *objects, KernelVersion version,
                            const char *folder, Error *error) {
    _cleanup_free_ char *release_path = path_join(objects, "include/config/kernel.release"), *release = NULL;
    _cleanup_free_ char *path = path_join(folder, DESCRIPTION), *text = NULL;
    _cleanup_json_ json_t *description = NULL, *merged = json_array();
    int r;

    r = file_read_text(release_path, KIB, &release, error);
    if (r < 0)
        return r;

    description =
        json_build("{ss so ss so so sO}", "version", FORMAT_VERSION(version), "release", json_text(text_strip(release)),
                   "architecture", ARCHITECTURE, "built", json_time(now_realtime()), "tools", json_text(build->tools),
                   "source", worktree->source_description);
    for (size_t i = 0; i < build->request->series->count; i++)
        if (worktree->is_merged[i])
            json_array_append_new(merged, json_count(i));
    json_object_set(description, MERGED_INDEXES, merged);

    text = json_format(description, true);
    return file_write_text(path, text, 0644, error);
}

static int save_result(const Build *build, const Worktree *worktree, KernelVersion version, Error *error) {
    _cleanup_free_ char *objects = path_join(worktree->tree, KBUILD_OBJECTS),
                        *parent = path_parent(build->result_folder);
    _cleanup_(scratch_removep) char *folder = NULL;
    int r;

    r = folder_make(parent, 0755, error);
    if (r < 0)
        return r;

    r = scratch_make(parent, &folder, error);
    if (r < 0)
        return r;

    r = save_lists(worktree->tree, objects, folder, error);
    if (r < 0)
        return r;

    r = save_output(objects, ".config", folder, BUNDLE_CONFIG, error);
    if (r < 0)
        return r;

    r = save_output(objects, KBUILD_STRIPPED_KERNEL, folder, BUNDLE_VMLINUX, error);
    if (r < 0)
        return r;

    r = save_output(objects, KBUILD_BZIMAGE, folder, BUNDLE_BZIMAGE, error);
    if (r < 0)
        return r;

    r = save_description(build, worktree, objects, version, folder, error);
    if (r < 0)
        return r;

    return file_commit(folder, build->result_folder, error);
}

static int compile(const Build *build, Error *error) {
    _cleanup_(worktree_done) Worktree worktree = {0};
    _cleanup_(kconfig_done) Kconfig wanted = {0};
    KernelVersion version;
    Kbuild kbuild;
    int r;

    r = worktree_open(build->tree_folder, &build->source, &worktree, error);
    if (r < 0)
        return r;

    r = worktree_patch(&worktree, build->request->series, error);
    if (r < 0)
        return r;

    r = source_tree_version(worktree.tree, &version, error);
    if (r < 0)
        return r;

    r = check_disabled_exist(build->request->disabled, worktree.tree, error);
    if (r < 0)
        return r;

    r = read_wanted_config(build, version, &wanted, error);
    if (r < 0)
        return r;

    log_info("Building Linux %s", FORMAT_VERSION(version));
    kbuild = (Kbuild){.tree = worktree.tree,
                      .timestamp_usec = json_time_at(worktree.source_description, "released"),
                      .jobs = build->request->jobs};
    r = kbuild_configure(&kbuild, &wanted, version, error);
    if (r < 0)
        return r;

    r = kbuild_compile(&kbuild, error);
    if (r < 0)
        return r;

    return save_result(build, &worktree, version, error);
}

/* 1 if it compiled, 0 if the cache had the result. */
static int compile_unless_cached(const Build *build, Error *error) {
    _cleanup_free_ char *trees = path_parent(build->tree_folder), *lock_path = xasprintf("%s.lock", build->tree_folder);
    _cleanup_close_ int lock = -1;
    int r;

    r = folder_make(trees, 0755, error);
    if (r < 0)
        return r;

    lock = file_lock(lock_path, 0, error);
    if (lock == -EBUSY) {
        log_info("Waiting for another build of the same source");
        lock = file_lock(lock_path, USEC_PER_DAY, error);
    }
    if (lock < 0)
        return lock;
    if (path_exists(build->result_folder))
        return 0;

    r = compile(build, error);
    if (!build->request->keep_tree)
        path_remove(build->tree_folder, NULL);

    if (r < 0)
        return r;

    return 1;
}

static int add_saved_file(Bundle *bundle, const char *folder, const char *name, Error *error) {
    _cleanup_free_ char *path = path_join(folder, name);
    Buffer contents;
    int r;

    r = file_read(path, BUNDLE_SIZE_MAX, &contents, error);
    if (r < 0)
        return r;

    bundle_add(bundle, name, contents);
    return 0;
}

/* A patch that the source had already is named in the manifest, and its text is left out of the bundle. */
static void add_patches(Bundle *bundle, const Series *series, json_t *description) {
    _cleanup_json_ json_t *applied = json_array(), *merged = json_array();

    for (size_t i = 0; i < series->count; i++) {
        const json_t *next_merged = json_array_get(json_at(description, MERGED_INDEXES), json_array_size(merged));
        _cleanup_free_ char *file = xasprintf(BUNDLE_PATCHES "%04zu.patch", i + 1);
        const Patch *patch = &series->patches[i];
        Buffer copy = BUFFER(PATCH_SIZE_MAX);

        if (next_merged && (size_t)json_integer_value(next_merged) == i) {
            json_array_append_new(merged, json_text(patch->name));
            continue;
        }

        buffer_append(&copy, patch->contents.data, patch->contents.size);
        bundle_add(bundle, file, copy);
        json_array_append_new(applied, json_build("{ss ss}", "name", patch->name, "file", file));
    }

    json_object_del(description, MERGED_INDEXES);
    json_object_set(description, "patches", applied);
    json_object_set(description, "merged_patches", merged);
}

static void add_source_fixes(const Build *build, Bundle *bundle, json_t *source) {
    Buffer contents = BUFFER(BUNDLE_SIZE_MAX);
    KernelVersion version;

    buffer_append_text(&contents, json_text_at(source, SOURCE_FIXES_KEY));
    json_object_del(source, SOURCE_FIXES_KEY);

    if (build->source.kind == SOURCE_TARBALL && kernel_version_parse(json_text_at(source, "version"), &version) == 0) {
        _cleanup_free_ char *listed = list_release_fixes(&build->source_request, version);

        buffer_append_text(&contents, listed);
    }

    if (contents.size > 0)
        bundle_add(bundle, BUNDLE_FIXES, TAKE_STRUCT(contents));
    buffer_done(&contents);
}

static int test_and_sign(const Build *build, BuildResult *result, Error *error) {
    static const char *const lists[] = {BUNDLE_CONFIG, BUNDLE_COMPILED, BUNDLE_TREE, BUNDLE_CONDITIONS, BUNDLE_LINES};
    static const char *const kernels[] = {BUNDLE_BZIMAGE, BUNDLE_VMLINUX};
    _cleanup_free_ char *description_path = path_join(build->result_folder, DESCRIPTION);
    _cleanup_json_ json_t *description = NULL;
    const BuildRequest *request = build->request;
    int r;

    r = json_read_file(description_path, MIB, &description, error);
    if (r < 0)
        return r;

    ARRAY_FOREACH(name, lists, ELEMENTSOF(lists)) {
        r = add_saved_file(result->bundle, build->result_folder, *name, error);
        if (r < 0)
            return r;
    }

    add_source_fixes(build, result->bundle, json_at(description, "source"));
    add_patches(result->bundle, request->series, description);
    json_object_set_new(description, "profile", json_text(kernel_profile_names[request->profile]));
    json_object_set_new(description, "fixes", json_texts(request->fixes));
    json_object_set_new(description, "disabled", json_texts(request->disabled));

    ARRAY_FOREACH(name, kernels, ELEMENTSOF(kernels)) {
        _cleanup_free_ char *path = path_join(build->result_folder, *name);

        r = boot_test(path, json_text_at(description, "release"), error);
        if (r < 0)
            return r;

        r = add_saved_file(result->bundle, build->result_folder, *name, error);
        if (r < 0)
            return r;
    }

    result->path = request->output ? xstrdup(request->output)
                                   : xasprintf("linux-%s-%.8s.bundle", json_text_at(description, "version"),
                                               basename(build->result_folder));
    return bundle_write(result->bundle, description, request->key, result->path, error);
}

int build_kernel(const BuildRequest *request, BuildResult *ret, Error *error) {
    _cleanup_(build_result_done) BuildResult result = {.bundle = new0(Bundle)};
    _cleanup_free_ char *downloads = path_join(request->cache, "downloads");
    _cleanup_(build_done) Build build = {.request = request, .source_request = request->source};
    int r;

    build.source_request.downloads = downloads;
    r = read_fragments(&build, error);
    if (r < 0)
        return r;

    r = kbuild_describe_tools(&build.tools, error);
    if (r < 0)
        return r;

    r = source_find(&build.source_request, &build.source, error);
    if (r < 0)
        return r;

    r = choose_folders(&build, error);
    if (r < 0)
        return r;

    r = compile_unless_cached(&build, error);
    if (r < 0)
        return r;

    result.cached = r == 0;
    r = test_and_sign(&build, &result, error);
    if (r < 0)
        return r;

    *ret = TAKE_STRUCT(result);
    return 0;
}

void build_result_done(BuildResult *result) {
    bundle_free(TAKE_PTR(result->bundle));
    free(TAKE_PTR(result->path));
}
