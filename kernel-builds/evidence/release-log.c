#include "kernel-builds/evidence/release-log.h"

#include "kernel-builds/evidence/commits.h"
#include "kernel-builds/evidence/ids.h"
#include "lib/base/text.h"

#define MESSAGE_INDENT "    "

typedef struct LoggedCommit {
    char id[SHORT_COMMIT_LENGTH + 1];
    char upstream[SHORT_COMMIT_LENGTH + 1]; /* "" unless it is a backport */
    KernelVersion release;
    bool is_reverted;
} LoggedCommit;

/* One commit of a log. Each points to an id in its text, or is NULL. */
typedef struct Entry {
    const char *id, *upstream;
    const char *reverted, *reverted_upstream;
    const char *title;
} Entry;

static LoggedCommit *set_state(ReleaseLog *log, const char *text, KernelVersion release, bool is_reverted) {
    LoggedCommit wanted = {0}, *commit;

    STRING_COPY(wanted.id, text);
    commit = map_get(&log->commits, wanted.id);
    if (!commit) {
        commit = xmemdup(&wanted, sizeof(wanted));
        map_put(&log->commits, commit->id, commit);
    }

    commit->release = release;
    commit->is_reverted = is_reverted;
    return commit;
}

static void apply_entry(ReleaseLog *log, const Entry *entry, KernelVersion release) {
    LoggedCommit *commit = set_state(log, entry->id, release, false);

    if (entry->upstream) {
        STRING_COPY(commit->upstream, entry->upstream);
        set_state(log, entry->upstream, release, false);
    }
    if (!entry->reverted)
        return;

    commit = set_state(log, entry->reverted, release, true);
    if (entry->reverted_upstream)
        STRING_COPY(commit->upstream, entry->reverted_upstream);
    if (!isempty(commit->upstream))
        set_state(log, commit->upstream, release, true);
}

/* A backport names its original in the first line after its title. A revert in a stable tree goes on "which is commit
 * ID upstream", which is not that. Any other id in a message is only talked about. */
static void read_message_line(Entry *entry, const char *line, bool *is_first) {
    const char *own = line_names_own_commit(line), *undone = line_names_reverted_commit(line);

    if (!entry->title) {
        entry->title = line;
        *is_first = true;
        return;
    }

    if (TAKE_VALUE(*is_first, false) && own)
        entry->upstream = own;
    else if (own && entry->reverted && !entry->reverted_upstream)
        entry->reverted_upstream = own;
    if (undone && !entry->reverted)
        entry->reverted = undone;
}

bool release_log_add(ReleaseLog *log, KernelVersion release, char *text) {
    _cleanup_free_ char *last_title = xasprintf("Linux %s", FORMAT_VERSION(release));
    _cleanup_free_ Entry *entries = NULL;
    bool is_first = false;
    size_t count = 0;

    for (char *cursor = text, *line; (line = text_next_line(&cursor));) {
        const char *id = startswith(line, "commit ");

        if (id && starts_with_commit(id))
            ARRAY_APPEND(entries, count)->id = id;
        else if (count > 0 && startswith(line, MESSAGE_INDENT) && !consists_of(line, " \t"))
            read_message_line(&entries[count - 1], text_strip(line), &is_first);
    }
    if (count == 0 || !streq(text_or(entries[0].title, ""), last_title))
        return false;

    /* A log runs from new to old. */
    while (count-- > 0)
        apply_entry(log, &entries[count], release);
    return true;
}

char *release_log_format(const ReleaseLog *log) {
    _cleanup_vector_ Vector commits = map_values(&log->commits);
    _cleanup_strings_ Vector lines = {0};

    VECTOR_FOREACH(const LoggedCommit, commit, &commits) {
        const LoggedCommit *upstream = map_get(&log->commits, commit->upstream);

        /* A backport that was reverted and then made again is not missing. */
        if (!commit->is_reverted || !upstream || upstream->is_reverted)
            vector_push(&lines, xasprintf("%s %s %s\n", commit->is_reverted ? "reverts" : "carries", commit->id,
                                          FORMAT_VERSION(commit->release)));
    }
    return strings_join(&lines, "");
}

void release_log_done(ReleaseLog *log) {
    map_free_values(&log->commits);
}
