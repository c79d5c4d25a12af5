#include "node-agent/guest/command.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/process.h"
#include "lib/base/text.h"
#include "node-agent/guest/credentials.h"
#include "node-agent/guest/paths.h"

#define GROUPS_MAX 256
#define OPEN_FILES_MAX 65536

DEFINE_CLEANUP(FILE *, fclose)

Vector sandbox_environment;

typedef struct UserAccount {
    const char *name, *home;
    uid_t uid;
    gid_t groups[GROUPS_MAX]; /* the first is its own */
    size_t group_count;
} UserAccount;

void command_take_streams(const int fds[3], int kept_fd, bool terminal) {
    process_reset_signals();
    if (setsid() < 0 || dup2(fds[0], 0) < 0 || dup2(fds[1], 1) < 0 || dup2(fds[2], 2) < 0 ||
        (kept_fd >= 0 && dup3(kept_fd, 3, O_CLOEXEC) < 0) || (terminal && ioctl(0, TIOCSCTTY, 0) < 0))
        _exit(126);
    closefrom(kept_fd >= 0 ? 4 : 3);
}

/* A static program has no name service, and the image's files are all that a sandbox has anyway. */
static int find_user(const char *user, UserAccount *account, Error *error) {
    _cleanup_(fclosep) FILE *file = fopen("/etc/passwd", "re");
    uint64_t number = 0;
    bool is_number = streq(user, "root") || (parse_uint(user, &number) == 0 && number < UINT32_MAX);

    *account = (UserAccount){
        .name = number == 0 ? "root" : user,
        .home = number == 0 ? "/root" : "/",
        .uid = (uid_t)number,
        .groups = {(gid_t)number},
        .group_count = 1,
    };
    for (const struct passwd *entry; file && (entry = fgetpwent(file));)
        if (is_number ? entry->pw_uid == number : streq(entry->pw_name, user)) {
            *account = (UserAccount){
                .name = entry->pw_name,
                .home = entry->pw_dir,
                .uid = entry->pw_uid,
                .groups = {entry->pw_gid},
                .group_count = 1,
            };
            return 0;
        }
    if (!is_number)
        return error_set(error, -ENOENT, "the sandbox has no user %s", user);
    return 0;
}

/* `group` may be NULL. */
static int find_groups(const char *group, UserAccount *account, Error *error) {
    _cleanup_(fclosep) FILE *file = account->uid != 0 || group ? fopen("/etc/group", "re") : NULL;
    uint64_t number = account->groups[0];
    bool is_known = !group || (parse_uint(group, &number) == 0 && number < UINT32_MAX);

    for (const struct group *entry; file && (entry = fgetgrent(file));) {
        if (group && streq(entry->gr_name, group)) {
            number = entry->gr_gid;
            is_known = true;
        }
        if (name_lookup((const char *const *)entry->gr_mem, account->name) >= 0 && account->group_count < GROUPS_MAX)
            account->groups[account->group_count++] = entry->gr_gid;
    }

    account->groups[0] = (gid_t)number;
    if (!is_known)
        return error_set(error, -ENOENT, "the sandbox has no group %s", group);
    return 0;
}

static void set_environment(const TaskSpec *spec, const char *task, const UserAccount *account) {
    clearenv();
    setenv("PATH", SYSTEM_PATH, true);
    setenv("HOME", account->home, true);
    setenv("USER", account->name, true);
    if (spec->terminal)
        setenv("TERM", "xterm", true);
    credentials_export(task, account->uid, account->groups[0]);

    VECTOR_FOREACH(char, setting, &sandbox_environment)
        putenv(setting);
    for (size_t i = 0; i < spec->n_environment; i++)
        putenv(spec->environment[i]);
}

int command_enter(const TaskSpec *spec, const char *task, Error *error) {
    _cleanup_free_ char *user = xstrdup(isempty(spec->user) ? "root" : spec->user);
    char *group = user;
    UserAccount account;
    int r;

    if (chroot(ROOTFS_PATH) < 0 || chdir("/") < 0)
        return error_set(error, -errno, "cannot enter the sandbox's root: %m");

    strsep(&group, ":");
    r = find_user(user, &account, error);
    if (r < 0)
        return r;

    r = find_groups(group, &account, error);
    if (r < 0)
        return r;

    set_environment(spec, task, &account);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){.rlim_cur = OPEN_FILES_MAX, .rlim_max = OPEN_FILES_MAX});

    /* The user must own its streams, or it could not open /dev/stdout and /dev/tty. */
    for (int fd = 0; account.uid != 0 && fd < 3; fd++)
        if (fchown(fd, account.uid, account.groups[0]) < 0)
            break;

    if (setgroups(account.group_count, account.groups) < 0 || setgid(account.groups[0]) < 0 || setuid(account.uid) < 0)
        return error_set(error, -errno, "cannot become %s: %m", user);
    if ((chdir(account.home) < 0 && chdir("/") < 0) || (!isempty(spec->folder) && chdir(spec->folder) < 0))
        return error_set(error, -errno, "cannot enter %s: %m", spec->folder);
    return 0;
}

void command_exec(const TaskSpec *spec, const char *task) {
    Vector argv = {0};
    int status = 126;
    Error error;

    for (size_t i = 0; i < spec->n_argv; i++)
        vector_push(&argv, spec->argv[i]);

    if (argv.count > 0 && command_enter(spec, task, &error) >= 0) {
        execvp(spec->argv[0], (char **)argv.items);
        status = errno == ENOENT ? 127 : 126;
        error_format(&error, -errno, false, "cannot run %s: %m", spec->argv[0]);
    }

    dprintf(STDERR_FILENO, "%s\n", argv.count > 0 ? error.message : "there is no command");
    _exit(status);
}

uint32_t command_exit_status(int wait_status) {
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
