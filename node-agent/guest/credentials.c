#include "node-agent/guest/credentials.h"

#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "node-agent/guest/paths.h"
#include "node-agent/guest/trust.h"
#include "proto/message.h"

#define TOKENS_FOLDER OWN_FOLDER "/tokens"

static Credentials *current;
static Vector ended;
static bool has_unreported_ends;

static const TaskTokens *find_tokens(const Credentials *credentials, const char *task) {
    for (size_t i = 0; credentials && task && i < credentials->n_tasks; i++)
        if (streq(credentials->tasks[i]->task, task))
            return credentials->tasks[i];
    return NULL;
}

static char *variable_of(const char *setting) {
    return xstrndup(setting, strcspn(setting, "="));
}

/* The folder is what keeps other users out. */
static void write_tokens(const TaskTokens *tokens) {
    _cleanup_free_ char *folder = path_join(TOKENS_FOLDER, tokens->task);

    mkdir(folder, 0500);
    ARRAY_FOREACH(setting, tokens->settings, tokens->n_settings) {
        _cleanup_free_ char *variable = variable_of(*setting), *path = path_join(folder, variable);

        file_write_text(path, strchr(*setting, '=') + 1, 0444, NULL);
    }
}

void credentials_take(const Credentials *credentials) {
    _cleanup_message_ Credentials *old = NULL;

    if (!credentials)
        return;

    old = TAKE_VALUE(current, message_clone(credentials));
    folder_make(TOKENS_FOLDER, 0755, NULL);
    trust_install(current->authority);

    ARRAY_FOREACH(tokens, current->tasks, current->n_tasks)
        write_tokens(*tokens);
    for (size_t i = 0; old && i < old->n_tasks; i++) {
        _cleanup_free_ char *folder = path_join(TOKENS_FOLDER, old->tasks[i]->task);

        if (!find_tokens(current, old->tasks[i]->task))
            path_remove(folder, NULL);
    }

    for (size_t i = ended.count; i-- > 0;)
        if (!find_tokens(current, ended.items[i])) {
            free(ended.items[i]);
            vector_remove_at(&ended, i);
        }
}

void credentials_export(const char *task, uid_t uid, gid_t gid) {
    const TaskTokens *tokens = find_tokens(current, task);
    _cleanup_free_ char *folder = tokens ? path_join(TOKENS_FOLDER, task) : NULL;

    if (!current || !task)
        return;

    trust_export();
    if (!tokens || lchown(folder, uid, gid) < 0)
        return;

    ARRAY_FOREACH(setting, tokens->settings, tokens->n_settings) {
        _cleanup_free_ char *variable = variable_of(*setting), *path = path_join(folder, variable),
                            *file_variable = xasprintf("%s_FILE", variable);

        putenv(*setting);
        setenv(file_variable, path, true);
    }
}

void credentials_end(const char *task) {
    if (!find_tokens(current, task) || strings_contain(&ended, task))
        return;

    strings_add(&ended, task);
    has_unreported_ends = true;
}

void credentials_end_all_but(bool (*lives)(const char *task)) {
    for (size_t i = 0; current && i < current->n_tasks; i++)
        if (!lives(current->tasks[i]->task))
            credentials_end(current->tasks[i]->task);
}

bool credentials_need_report(void) {
    return has_unreported_ends;
}

void credentials_report(GuestStatus *status) {
    status->ended_tasks = (char **)ended.items;
    status->n_ended_tasks = ended.count;
    has_unreported_ends = false;
}
