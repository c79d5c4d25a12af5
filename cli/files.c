/* refit file: a sandbox's files, with no need of a program in its image. */
#include <unistd.h>

#include "cli/attachment.h"
#include "cli/remote.h"
#include "lib/base/text.h"

static char *make_suffix(const Invocation *invocation, const char *action) {
    char *suffix = xasprintf("/files%s", action);

    route_add_query(&suffix, "path", text_or(operand(invocation, 1), "."));
    route_add_query(&suffix, "to", operand(invocation, 2));
    route_add_query(&suffix, "user", option(invocation, "user"));
    return suffix;
}

static char *make_path(const Invocation *invocation, const char *action) {
    _cleanup_free_ char *suffix = make_suffix(invocation, action);

    return route("/v1/sandboxes/", operand(invocation, 0), suffix);
}

static int run_list(Invocation *invocation) {
    static const Column columns[] = {
        {"TYPE", "type"},
        {"SIZE", "size", SHOW_BYTES},
        {"OWNER", "owner"},
        {"MODIFIED", "modified", SHOW_TIME},
        {"PATH", "path"},
        {"LEADS TO", "target.path"},
        {0},
    };
    _cleanup_free_ char *path = make_path(invocation, "/list");

    route_add_query(&path, "depth", option(invocation, "depth"));
    return remote_list(invocation, path, "entries", columns);
}

static int change(Invocation *invocation, const char *method, const char *path, const char *done) {
    _cleanup_json_ json_t *entry = NULL;
    int r;

    r = remote_call(invocation, method, path, NULL, &entry);
    if (r < 0)
        return r;

    return print_outcome(invocation->json, entry, "%s %s.", done, json_text_at(entry, "path"));
}

static int run_move(Invocation *invocation) {
    _cleanup_free_ char *path = make_path(invocation, "/move");

    return change(invocation, "POST", path, "It is now");
}

static int run_remove(Invocation *invocation) {
    _cleanup_free_ char *path = make_path(invocation, "");

    route_add_query(&path, "recursive", flag(invocation, "recursive") ? "true" : NULL);
    return change(invocation, "DELETE", path, "Removed");
}

static int run_watch(Invocation *invocation) {
    _cleanup_free_ char *suffix = make_suffix(invocation, "/watch");

    route_add_query(&suffix, "recursive", flag(invocation, "recursive") ? "true" : NULL);
    return attachment_run(invocation, &(Attachment){
                                          .sandbox = operand(invocation, 0),
                                          .method = "GET",
                                          .suffix = suffix,
                                          .input_fd = -1,
                                          .output_fd = STDOUT_FILENO,
                                      });
}

#define USER_OPTION \
    { "user", "USER[:GROUP]", "Who does it (default: the image's USER, or else root)", .letter = 'u' }

const Command file_commands[] = {
    {
        .name = "file list",
        .operands = "SANDBOX [FOLDER]",
        .operands_min = 1,
        .operands_max = 2,
        .summary = "List a folder in a sandbox",
        .example = "refit file list work /srv --depth 2",
        .options = (const Option[]){{"depth", "N", "How many levels (default: 1)"}, USER_OPTION, {0}},
        .run = run_list,
    },
    {
        .name = "file move",
        .operands = "SANDBOX FROM TO",
        .operands_min = 3,
        .operands_max = 3,
        .summary = "Rename a file or a folder in a sandbox",
        .example = "refit file move work draft.txt done/report.txt",
        .options = (const Option[]){USER_OPTION, {0}},
        .run = run_move,
    },
    {
        .name = "file rm",
        .operands = "SANDBOX PATH",
        .operands_min = 2,
        .operands_max = 2,
        .summary = "Remove a file or a folder in a sandbox",
        .example = "refit file rm work /tmp/build --recursive",
        .options = (const Option[]){{"recursive", NULL, "With all that is in it", .letter = 'r'}, USER_OPTION, {0}},
        .run = run_remove,
    },
    {
        .name = "file watch",
        .operands = "SANDBOX [FOLDER]",
        .operands_min = 1,
        .operands_max = 2,
        .summary = "Print a line of JSON for each change in a folder of a sandbox",
        .example = "refit file watch work /srv --recursive",
        .options =
            (const Option[]){{"recursive", NULL, "And in the folders below it", .letter = 'r'}, USER_OPTION, {0}},
        .run = run_watch,
    },
    {0},
};
