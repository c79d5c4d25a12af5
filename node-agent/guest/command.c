#include "node-agent/guest/command.h"

#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/machine/image-settings.h"
#include "node-agent/guest/activity.h"
#include "node-agent/guest/credentials.h"

#define GROUPS_MAX 256
#define DESCRIPTION_LENGTH_MAX 200
#define OPEN_FILES_MAX 65536

DEFINE_CLEANUP(FILE *, fclose)

Vector sandbox_environment;
static json_t *image_settings;

typedef struct UserAccount {
    const char *name, *home, *shell;
    uid_t uid;
    gid_t groups[GROUPS_MAX]; /* the first is its own */
    size_t group_count;
} UserAccount;

/* As in a container, the image's folder is made if it is missing. */
void command_read_image_settings(void) {
    const char *folder;

    json_read_file("/" IMAGE_SETTINGS_NAME, IMAGE_SETTINGS_SIZE_MAX, &image_settings, NULL);
    folder = json_text_at(image_settings, IMAGE_FOLDER);
    if (!isempty(folder))
        folder_make(folder, 0755, NULL);
}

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
        .shell = "/bin/sh",
        .uid = (uid_t)number,
        .groups = {(gid_t)number},
        .group_count = 1,
    };
    for (const struct passwd *entry; file && (entry = fgetpwent(file));)
        if (is_number ? entry->pw_uid == number : streq(entry->pw_name, user)) {
            *account = (UserAccount){
                .name = entry->pw_name,
                .home = entry->pw_dir,
                .shell = isempty(entry->pw_shell) ? "/bin/sh" : entry->pw_shell,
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
    _cleanup_(fclosep) FILE *file = fopen("/etc/group", "re");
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
    char hostname[HOST_NAME_MAX + 1] = "";
    const char *name;
    json_t *value;

    gethostname(hostname, sizeof(hostname) - 1);
    clearenv();
    setenv("PATH", SYSTEM_PATH, true);
    setenv("HOME", account->home, true);
    setenv("USER", account->name, true);
    setenv("LOGNAME", account->name, true);
    setenv("SHELL", account->shell, true);
    setenv("HOSTNAME", hostname, true);
    setenv("LANG", "C.UTF-8", true);
    if (spec->terminal)
        setenv("TERM", "xterm", true);
    json_object_foreach(json_at(image_settings, IMAGE_ENVIRONMENT), name, value)
        setenv(name, text_or(json_string_value(value), ""), true);

    credentials_export(task, account->uid, account->groups[0]);

    VECTOR_FOREACH(char, setting, &sandbox_environment)
        putenv(setting);
    for (size_t i = 0; i < spec->n_environment; i++)
        putenv(spec->environment[i]);
}

char *command_expand_home(const char *path) {
    return streq(path, "~") || startswith(path, "~/") ? xasprintf("%s%s", getenv("HOME"), path + 1) : xstrdup(path);
}

int command_enter(const TaskSpec *spec, const char *task, Error *error) {
    const char *named = isempty(spec->user) ? json_text_at(image_settings, IMAGE_USER) : spec->user;
    const char *folder = json_text_at(image_settings, IMAGE_FOLDER);
    _cleanup_free_ char *user = xstrdup(isempty(named) ? "root" : named), *wanted = NULL;
    char *group = user;
    UserAccount account;
    int r;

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

    wanted = command_expand_home(spec->folder);
    if ((chdir(isempty(folder) ? account.home : folder) < 0 && chdir("/") < 0) ||
        (!isempty(spec->folder) && chdir(wanted) < 0))
        return error_set(error, -errno, "cannot enter %s: %m", spec->folder);
    return 0;
}

void command_exec_entered(const TaskSpec *spec) {
    Vector argv = {0};
    int status;

    if (spec->n_argv == 0) {
        dprintf(STDERR_FILENO, "there is no command\n");
        _exit(126);
    }

    for (size_t i = 0; i < spec->n_argv; i++)
        vector_push(&argv, spec->argv[i]);
    execvp(spec->argv[0], (char **)argv.items);
    status = errno == ENOENT ? 127 : 126;
    dprintf(STDERR_FILENO, "cannot run %s: %m\n", spec->argv[0]);
    _exit(status);
}

void command_exec(const TaskSpec *spec, const char *task) {
    Error error;

    if (command_enter(spec, task, &error) >= 0)
        command_exec_entered(spec);

    dprintf(STDERR_FILENO, "%s\n", error.message);
    _exit(126);
}

uint32_t command_exit_status(int wait_status) {
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

char *command_describe(const TaskSpec *spec) {
    _cleanup_free_ char *words = strings_join(&(Vector){.items = (void **)spec->argv, .count = spec->n_argv}, " ");

    return xstrndup(words, DESCRIPTION_LENGTH_MAX);
}

/* The kernel does not say whom it killed, but a command that it killed has this status, and so has a shell above one.
 */
bool command_ran_out_of_memory(uint32_t exit_status, uint64_t oom_kills_before) {
    return exit_status == 128 + SIGKILL && activity_count_oom_kills() > oom_kills_before;
}
