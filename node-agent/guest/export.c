#include "node-agent/guest/export.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "node-agent/guest/identity.h"
#include "node-agent/guest/trust.h"
#include "node-agent/guest/whole-tar.h"
#include "node-agent/protocol/task-token.h"

static char *authority;

static bool names_anchor(const char *path) {
    return path && startswith(basename(path), TRUST_ANCHOR_NAME ".");
}

static bool leaves_out(ArchiveEntry *entry) {
    const char *path = archive_entry_pathname(entry) + strlen(".");

    return streq(path, HOSTNAME_PATH) || streq(path, RESOLVER_PATH) || names_anchor(path) ||
           names_anchor(archive_entry_symlink(entry));
}

/* A file's size is in its header already. Both of these texts are whole lines, and blank ones do no harm. */
static void blank_lines(char *data, size_t size, const char *text) {
    for (char *found = data;
         !isempty(text) && (found = memmem(found, size - (size_t)(found - data), text, strlen(text)));)
        memset(found, '\n', strlen(text));
}

static void overwrite(char *data, size_t size) {
    blank_lines(data, size, authority);
    blank_lines(data, size, identity_hosts_line());
    task_tokens_overwrite(data, size);
}

/* A copy of the root's mount has none of the others on it, and so shows what the image has under them. */
int export_root(int fd, Error *error) {
    _cleanup_close_ int root_fd = open_tree(AT_FDCWD, "/", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

    authority = trust_read_installed();
    if (root_fd < 0 || fchdir(root_fd) < 0)
        return error_set(error, -errno, "cannot open the sandbox's root: %m");
    return whole_tar_write(fd, &(Censor){.leaves_out = leaves_out, .overwrite = overwrite}, error);
}
