#include "cli/command.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

static bool is_help(const char *word) {
    return streq(word, "--help") || streq(word, "-h") || streq(word, "help");
}

static bool in_group(const Command *command, const char *group) {
    const char *rest = startswith(command->name, group);

    return rest && rest[0] == ' ';
}

/* How many words of argv spell the command's name, or 0. */
static int words_matching(const Command *command, int argc, char **argv) {
    if (streq(command->name, argv[1]))
        return 1;
    return argc > 2 && in_group(command, argv[1]) && streq(command->name + strlen(argv[1]) + 1, argv[2]) ? 2 : 0;
}

static void print_overview(FILE *out, const Command *const *tables, const char *group) {
    if (!group)
        fputs("Refit runs microVM sandboxes and keeps their kernels patched.\n\n", out);
    fputs("Usage: refit COMMAND [OPTIONS]\n\nCommands:\n", out);

    COMMAND_FOREACH(command, tables)
        if (!group || in_group(command, group))
            fprintf(out, "  %-18s %s\n", command->name, command->summary);

    fputs("\n`refit COMMAND --help` shows a command's options and an example.\n"
          "REFIT_URL and REFIT_TOKEN, or ~/.config/refit/config.yaml, find the coordinator.\n",
          out);
}

static void print_help(const Command *command) {
    printf("%s.\n\nUsage: refit %s [OPTIONS]%s%s\n\n", command->summary, command->name, command->operands ? " " : "",
           text_or(command->operands, ""));
    options_print_help(stdout, command->options);
    printf("\nExample:\n  %s\n", command->example);
}

static void invocation_done(Invocation *invocation) {
    arguments_done(&invocation->arguments);
    free(invocation->url);
}

static int run(const Command *const *tables, const Command *command, int argc, char **argv, Error *error) {
    _cleanup_(invocation_done) Invocation invocation = {.tables = tables, .error = error};
    size_t options_end_after = command->operands_max == OPERANDS_UNLIMITED ? command->operands_min - 1 : 0, count;
    int r;

    r = arguments_parse(argc, argv, command->options, options_end_after, &invocation.arguments, error);
    if (r < 0)
        return error_prefix(error, r, "see `refit %s --help`", command->name);
    if (flag(&invocation, "help")) {
        print_help(command);
        return 0;
    }

    count = invocation.arguments.operands.count;
    if (count < command->operands_min || count > command->operands_max)
        return error_set(error, -EINVAL, "`refit %s` takes %s, as in: %s", command->name,
                         text_or(command->operands, "only options"), command->example);

    invocation.json = flag(&invocation, "json");
    return command->run(&invocation);
}

int command_dispatch(const Command *const *tables, int argc, char **argv, Error *error) {
    bool is_group = false;

    if (argc < 2 || is_help(argv[1])) {
        print_overview(argc < 2 ? stderr : stdout, tables, NULL);
        return argc < 2 ? 2 : 0;
    }
    if (streq(argv[1], "--version")) {
        puts("refit " REFIT_VERSION);
        return 0;
    }

    COMMAND_FOREACH(command, tables) {
        int words = words_matching(command, argc, argv);

        if (words > 0)
            return run(tables, command, argc - words, argv + words, error);
        is_group |= in_group(command, argv[1]);
    }

    if (!is_group)
        return error_set(error, -EINVAL, "unknown command \"%s\"; see `refit --help`", argv[1]);
    if (argc > 2 && !is_help(argv[2]))
        return error_set(error, -EINVAL, "unknown command \"%s %s\"; see `refit %s --help`", argv[1], argv[2], argv[1]);

    print_overview(argc > 2 ? stdout : stderr, tables, argv[1]);
    return argc > 2 ? 0 : 2;
}

char *default_cache_folder(void) {
    _cleanup_free_ char *folder = NULL;

    if (!isempty(getenv("REFIT_CACHE")))
        folder = xstrdup(getenv("REFIT_CACHE"));
    else if (!isempty(getenv("XDG_CACHE_HOME")))
        folder = path_join(getenv("XDG_CACHE_HOME"), "refit");
    else
        folder = path_join(text_or(getenv("HOME"), "/var"), ".cache/refit");
    return path_absolute(folder);
}
