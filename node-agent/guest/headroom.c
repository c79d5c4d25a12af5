#include "node-agent/guest/headroom.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "node-agent/guest/paths.h"

/* The setting in which ext4 says how many blocks it holds back, and its usual value. */
static char *setting_path;
static Buffer usual_setting;

static char *reserve_path(int number) {
    return xasprintf(DISK_PATH "/reserve-%d", number);
}

int headroom_release(const char *device, Error *error) {
    int r;

    for (int i = 0; i < HEADROOM_INODES; i++) {
        _cleanup_free_ char *path = reserve_path(i);

        unlink(path);
    }

    setting_path = xasprintf("/sys/fs/ext4/%s/reserved_clusters", basename(device));
    r = file_read(setting_path, 4 * KIB, &usual_setting, error);
    if (r < 0)
        return r;

    return file_write_setting(setting_path, "0", error);
}

void headroom_hold_inodes(void) {
    for (int i = 0; i < HEADROOM_INODES; i++) {
        _cleanup_free_ char *path = reserve_path(i);

        mknod(path, S_IFREG | 0600, 0);
    }
}

int headroom_hold_blocks(Error *error) {
    return file_write_setting(setting_path, usual_setting.data, error);
}
