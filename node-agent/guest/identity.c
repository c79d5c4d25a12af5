#include "node-agent/guest/identity.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/machine/guest-network.h"
#include "node-agent/protocol/decoy.h"

#define HOSTS_PATH "/etc/hosts"
#define HOSTS_SIZE_MAX (16 * MIB)
#define HOSTS_MARK " # this sandbox"

/* It follows from the sandbox's id. */
static char *decoy;
static char *hosts_line;

/* Not file_write(), which would make every boot wait for the disk. A link may lead to a file that nothing here makes.
 */
static void supply_file(const char *path, const char *text) {
    _cleanup_free_ char *partial = xasprintf("%s" PARTIAL_MARK "refit", path);
    _cleanup_buffer_ Buffer found = {0};
    _cleanup_close_ int fd = -1;
    struct stat status;

    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && file_read(path, HOSTS_SIZE_MAX, &found, NULL) >= 0 &&
        streq(buffer_text(&found), text))
        return;

    unlink(partial);
    fd = open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0 || write_all(fd, text, strlen(text)) < 0 || rename(partial, path) < 0)
        unlink(partial);
}

/* The image's and the owner's own lines stay. */
static void supply_hosts(void) {
    _cleanup_buffer_ Buffer old = {0}, new = BUFFER(2 * HOSTS_SIZE_MAX);
    struct stat status;
    char *cursor;

    if (stat(HOSTS_PATH, &status) == 0 &&
        (!S_ISREG(status.st_mode) || file_read(HOSTS_PATH, HOSTS_SIZE_MAX, &old, NULL) < 0))
        return;

    cursor = buffer_text(&old);
    if (!strstr(cursor, "localhost"))
        buffer_append_text(&new, "127.0.0.1 localhost\n::1 localhost\n");
    for (const char *line; (line = text_next_line(&cursor));)
        if (!isempty(line) && !endswith(line, HOSTS_MARK)) {
            buffer_append_text(&new, line);
            buffer_append_text(&new, "\n");
        }

    buffer_append_text(&new, hosts_line);
    supply_file(HOSTS_PATH, new.data);
}

bool identity_take(const GuestOrder *order) {
    _cleanup_free_ char *hostname = xasprintf("%s\n", order->hostname);

    if (decoy && streq(decoy, order->decoy))
        return false;

    string_replace(&decoy, order->decoy);
    free(TAKE_VALUE(hosts_line, xasprintf(GUEST_ADDRESS_TEXT " %s" HOSTS_MARK "\n", order->hostname)));

    mkdir("/etc", 0755);
    supply_hosts();
    supply_file(HOSTNAME_PATH, hostname);
    supply_file(RESOLVER_PATH, "nameserver " GATEWAY_ADDRESS_TEXT "\n");

    folder_make(DECOY_FOLDER, 0755, NULL);
    file_write_text(DECOY_PATH, decoy, 0444, NULL);
    return true;
}

const char *identity_hosts_line(void) {
    return hosts_line;
}
