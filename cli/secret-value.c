#include "cli/secret-value.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/program.h"
#include "lib/base/text.h"
#include "lib/secret/secret.h"

#define TEXT_SIZE_MAX (4 * SECRET_VALUE_MAX)

static struct termios usual_mode;

static void restore_terminal(int number) {
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual_mode);
    if (number > 0) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

static char *ask(const char *name) {
    char *line = xcalloc(1, TEXT_SIZE_MAX);
    struct termios quiet = usual_mode;

    quiet.c_lflag = (quiet.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
    signal(SIGINT, restore_terminal);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &quiet);
    fprintf(stderr, "The value of %s: ", name);
    if (read(STDIN_FILENO, line, TEXT_SIZE_MAX - 1) < 0)
        line[0] = '\0';

    restore_terminal(0);
    signal(SIGINT, SIG_DFL);
    return line;
}

/* Refuses quotes, JSON or NAME= around a value, as copied from a .env file. They would be sent as part of the key, and
 * the provider would refuse it much later. */
static int check_bare(const char *value, Error *error) {
    size_t name = strspn(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");

    if (isempty(value))
        return error_set(error, -EINVAL, "the value is empty");
    if (strchr("\"'{", value[0]) || (memchr(value, '_', name) && value[name] == '=' && !consists_of(value + name, "=")))
        return error_set(error, -EINVAL, "give the value alone, with no quotes, JSON or NAME= around it");
    return secret_check_value(value, error);
}

int secret_value_read(const char *name, SecretValue *ret, Error *error) {
    int r;

    program_hide_memory();
    if (tcgetattr(STDIN_FILENO, &usual_mode) == 0)
        ret->text = ask(name);
    else {
        r = fd_read_text(STDIN_FILENO, "standard input", TEXT_SIZE_MAX, &ret->text, error);
        if (r < 0)
            return r;
    }

    ret->value = text_strip(ret->text);
    return check_bare(ret->value, error);
}

static pid_t start_script(const char *script, const char *name, int output_fd) {
    pid_t pid;

    setenv("REFIT_SECRET", name, true);
    pid = fork();
    if (pid != 0)
        return pid;

    process_reset_signals();
    if (dup2(output_fd, STDOUT_FILENO) >= 0)
        execl("/bin/sh", "sh", "-c", script, NULL);
    _exit(127);
}

static int await_script(pid_t pid, const char *option, Error *error) {
    int status;

    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        return error_set(error, -errno, "cannot run the --%s command: %m", option);
    if (status != 0)
        return error_set(error, -EIO, "the --%s command failed with status %d", option,
                         WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    return 0;
}

static int read_script_output(const char *script, const char *name, char **ret, Error *error) {
    int ends[2], read_result, r;
    pid_t pid;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(error, -errno, "cannot make a pipe: %m");

    pid = start_script(script, name, ends[1]);
    closep(&ends[1]);
    read_result = fd_read_text(ends[0], "what the --mint command printed", TEXT_SIZE_MAX, ret, error);
    closep(&ends[0]);

    /* If reading failed, the script may have died of the closed pipe. Keep the first error's message. */
    r = await_script(pid, "mint", read_result < 0 ? NULL : error);
    if (r < 0)
        return r;

    return read_result;
}

static int split_minted(SecretValue *value, Error *error) {
    char *cursor = text_strip(value->text);

    value->value = text_strip(strsep(&cursor, "\n"));
    value->key_id = cursor ? text_strip(cursor) : NULL;
    if (value->key_id && strchr(value->key_id, '\n'))
        return error_set(error, -EINVAL, "it has more than two lines");

    return check_bare(value->value, error);
}

int secret_value_mint(const char *script, const char *name, SecretValue *ret, Error *error) {
    int r;

    program_hide_memory();
    r = read_script_output(script, name, &ret->text, error);
    if (r < 0)
        return r;

    r = split_minted(ret, error);
    if (r < 0)
        return error_prefix(error, r, "cannot use what the --mint command printed");

    return 0;
}

void secret_value_done(SecretValue *value) {
    if (value->value)
        explicit_bzero((char *)value->value, strlen(value->value));
    text_wipep(&value->text);
}

int secret_run_revoke(const char *script, const char *name, const char *old_key_id, const char *new_key_id,
                      Error *error) {
    setenv("REFIT_OLD_KEY_ID", old_key_id, true);
    setenv("REFIT_NEW_KEY_ID", new_key_id, true);
    return await_script(start_script(script, name, STDERR_FILENO), "revoke", error);
}

int secret_explain_unsent(const char *key_id, const char *name, int code, Error *error) {
    return error_prefix(error, code,
                        "a key was minted, with %s%s, and may not be stored; unless `refit secret status %s` shows it, "
                        "revoke it at its provider",
                        isempty(key_id) ? "no id" : "the id ", isempty(key_id) ? "" : key_id, name);
}
