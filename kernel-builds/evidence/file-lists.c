#include "kernel-builds/evidence/file-lists.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#define LINES_NAMED_MAX 3

/* Each of these is compiled in every kernel whose tree has it, or in every kernel that compiles `beside`. They are
 * spread over the tree, so that a list which was cut short or filtered lacks some, whatever its order. */
static const struct {
    const char *path, *beside;
} required_files[] = {
    {.path = "arch/x86/mm/fault.c", .beside = "arch/x86/kernel/setup.c"},
    {.path = "arch/x86/kernel/setup.c", .beside = "arch/x86/include/asm/processor.h"},
    {.path = "block/blk-core.c", .beside = "drivers/block/virtio_blk.c"},
    {.path = "drivers/base/core.c"},
    {.path = "drivers/char/mem.c"},
    {.path = "drivers/char/random.c"},
    {.path = "fs/exec.c"},
    {.path = "fs/namei.c"},
    {.path = "fs/open.c"},
    {.path = "fs/super.c"},
    {.path = "include/linux/fs.h"},
    {.path = "include/linux/sched.h"},
    {.path = "include/uapi/linux/wait.h"},
    {.path = "kernel/exit.c"},
    {.path = "kernel/fork.c"},
    {.path = "kernel/sched/core.c"},
    {.path = "kernel/time/timer.c"},
    {.path = "kernel/workqueue.c"},
    {.path = "lib/idr.c"},
    {.path = "lib/vsprintf.c"},
    {.path = "mm/filemap.c"},
    {.path = "mm/vmscan.c"},
    {.path = "net/core/dev.c", .beside = "net/socket.c"},
    {.path = "net/ipv4/udp.c", .beside = "net/ipv4/af_inet.c"},
    {.path = "net/socket.c", .beside = "drivers/net/loopback.c"},
    {.path = "net/socket.c", .beside = "net/core/dev.c"},
    {.path = "security/commoncap.c", .beside = "kernel/groups.c"},
    {.path = "security/min_addr.c", .beside = "mm/mmap.c"},
    {.path = "usr/initramfs_data.S", .beside = "init/initramfs.c"},
    {.path = "virt/kvm/kvm_main.c", .beside = "arch/x86/kvm/x86.c"},
};

/* A build also compiles files that it made itself, which the tree lacks. */
static bool may_be_generated(const Subject *subject, const char *path) {
    _cleanup_free_ char *folder = path_parent(path);

    if (!endswith(path, ".c") && !endswith(path, ".h") && !endswith(path, ".S"))
        return false;
    if (startswith(path, "include/") || startswith(path, "arch/"))
        if (strstr(path, "/generated/") && !strstr(path, "/../"))
            return true;
    return map_get(&subject->folders, folder) || !strpbrk(path, "/\\");
}

static int check_lines(const Subject *subject, const char *name, char *text, Error *error) {
    _cleanup_strings_ Vector named = {0};
    _cleanup_free_ char *joined = NULL;
    size_t number = 0, count = 0;

    for (char *cursor = text, *line; (line = text_next_line(&cursor));) {
        const char *path = listed_path(line);

        number++;
        if (isempty(path) || (path[0] != '/' && map_get(&subject->tree, path)) || may_be_generated(subject, path))
            continue;
        if (count++ < LINES_NAMED_MAX)
            vector_push(&named, text_disarm(xasprintf("line %zu (%.100s)", number, path)));
    }
    if (count == 0)
        return 0;

    joined = strings_join(&named, ", ");
    return error_set(
        error, -EINVAL,
        "%s has %zu %s no file of the tree: %s. Both lists need paths from the top of the tree, one a line", name,
        count, plural(count, "line that names", "lines that name"), joined);
}

static int check_whole(const Subject *subject, const char *name, Error *error) {
    ARRAY_FOREACH(file, required_files, ELEMENTSOF(required_files)) {
        if (file->beside && !map_get(&subject->compiled, file->beside))
            continue;
        if (map_get(&subject->tree, file->path) && !map_get(&subject->compiled, file->path))
            return error_set(error, -EINVAL,
                             "%s is cut short or filtered: it lacks %s, which this build must have compiled; "
                             "make it again, or use --build-dir",
                             name, file->path);
    }
    return 0;
}

int subject_read_lists(Subject *subject, const char *tree_path, const char *compiled_path, Error *error) {
    _cleanup_free_ char *tree = NULL, *compiled = NULL;
    int r;

    r = file_read_text(tree_path, FILE_LIST_SIZE_MAX, &tree, error);
    if (r < 0)
        return r;

    r = file_read_text(compiled_path, FILE_LIST_SIZE_MAX, &compiled, error);
    if (r < 0)
        return r;

    r = subject_set_files(subject, TAKE_PTR(tree), xstrdup(compiled), error);
    if (r < 0)
        return r;

    r = check_lines(subject, compiled_path, compiled, error);
    if (r < 0)
        return r;

    return check_whole(subject, compiled_path, error);
}
