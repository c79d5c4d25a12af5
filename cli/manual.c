/* refit manual and refit completion, both from the table of commands. */
#include "cli/command.h"
#include "cli/output.h"
#include "lib/base/text.h"

static const char *roff_escape(char character) {
    switch (character) {
    case '-':
        return "\\-";
    case '\\':
        return "\\e";
    case '`':
        return "\\(ga";
    case '\'':
        return "\\(aq";
    default:
        return NULL;
    }
}

/* roff reads a leading dot or quote as a command, so such a text gets a zero-width character first. */
static void write_roff(FILE *out, const char *before, const char *text, const char *after) {
    fprintf(out, "%s%s", before, text[0] == '.' || text[0] == '\'' ? "\\&" : "");
    for (; *text; text++) {
        const char *escape = roff_escape(*text);

        if (escape)
            fputs(escape, out);
        else
            fputc(*text, out);
    }
    fputs(after, out);
}

static void write_options(FILE *out, const Option *options) {
    for (; options && options->name; options++) {
        fputs(".TP\n", out);
        if (options->letter)
            fprintf(out, "\\fB\\-%c\\fR, ", options->letter);
        write_roff(out, "\\fB\\-\\-", options->name, "\\fR");
        if (options->value)
            write_roff(out, " \\fI", options->value, "\\fR");
        write_roff(out, "\n", options->help, options->repeats ? " (may be repeated)\n" : "\n");
    }
}

static void write_manual(FILE *out, const Command *const *tables) {
    fputs(".TH REFIT 1 " REFIT_RELEASE_DATE " \"Refit " REFIT_VERSION "\"\n"
          ".SH NAME\nrefit \\- run microVM sandboxes and keep their kernels patched\n"
          ".SH SYNOPSIS\n\\fBrefit\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR]\n"
          ".SH DESCRIPTION\nResults go to standard output, and progress and errors to standard error.\n"
          "Every command takes these options:\n",
          out);
    write_options(out, standard_options);

    fputs(".SH COMMANDS\n", out);
    COMMAND_FOREACH(command, tables) {
        write_roff(out, ".SS refit ", command->name, "");
        write_roff(out, command->operands ? " " : "", text_or(command->operands, ""), "\n");
        write_roff(out, "", command->summary, ".\n");
        write_options(out, command->options);
        write_roff(out, ".PP\nExample: \\fB", command->example, "\\fR\n");
    }

    fputs(".SH ENVIRONMENT\n"
          ".TP\n.B REFIT_URL\nThe coordinator's URL.\n"
          ".TP\n.B REFIT_TOKEN\nAn API token.\n"
          ".TP\n.B REFIT_CONFIG\nA file with those as \\fBurl\\fR and \\fBtoken\\fR,\n"
          "instead of \\fI\\(ti/.config/refit/config.yaml\\fR.\n"
          ".TP\n.B REFIT_CACHE\nWhere kernel builds are kept.\n"
          ".SH EXIT STATUS\n0 is success, 1 is failure or \\(lqno\\(rq, and 2 is bad usage or bad input.\n"
          "\\fBsandbox exec\\fR passes on its command's status, and exits with 125 if Refit itself fails.\n",
          out);
}

static void write_option_names(FILE *out, const Option *options) {
    for (; options && options->name; options++)
        fprintf(out, " --%s", options->name);
}

/* Where it has nothing to offer, the shell completes a file's name. */
static void write_completion(FILE *out, const Command *const *tables) {
    _cleanup_strings_ Vector first_words = {0};
    _cleanup_free_ char *joined = NULL;

    fputs("# Completion for refit, in bash or zsh.\n"
          "if [[ -n ${ZSH_VERSION:-} ]]; then autoload -U +X bashcompinit && bashcompinit; fi\n\n"
          "_refit() {\n"
          "    local word=${COMP_WORDS[COMP_CWORD]} options='' verbs=''\n\n"
          "    case \"${COMP_WORDS[1]:-} ${COMP_WORDS[2]:-}\" in\n",
          out);
    COMMAND_FOREACH(command, tables) {
        fprintf(out, "    \"%s%s) options='", command->name, strchr(command->name, ' ') ? "\"" : " \"*");
        write_option_names(out, command->options);
        write_option_names(out, standard_options);
        fputs("' ;;\n", out);
    }

    fputs("    esac\n", out);
    COMMAND_FOREACH(command, tables) {
        _cleanup_free_ char *first = xstrndup(command->name, strcspn(command->name, " "));

        if (!strings_contain(&first_words, first))
            strings_add(&first_words, first);
        if (!streq(first, command->name))
            fprintf(out, "    [[ ${COMP_WORDS[1]:-} != %s ]] || verbs+='%s'\n", first, strchr(command->name, ' '));
    }

    joined = strings_join(&first_words, " ");
    fprintf(out,
            "\n    if ((COMP_CWORD == 1)); then options='%s'\n"
            "    elif ((COMP_CWORD == 2)) && [[ -n $verbs ]]; then options=$verbs\n"
            "    elif [[ $word != -* ]]; then options=''\n"
            "    fi\n"
            "    # shellcheck disable=SC2207\n"
            "    COMPREPLY=($(compgen -W \"$options\" -- \"$word\"))\n"
            "}\n\n"
            "complete -o default -F _refit refit\n",
            joined);
}

static int print_text(Invocation *invocation, void (*write)(FILE *, const Command *const *)) {
    _cleanup_json_ json_t *result = NULL;
    _cleanup_free_ char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));

    write(out, invocation->tables);
    fclose(out);

    result = json_build("{ss}", "text", text);
    if (invocation->json)
        print_json(result);
    else
        fputs(text, stdout);
    return 0;
}

static int run_manual(Invocation *invocation) {
    return print_text(invocation, write_manual);
}

static int run_completion(Invocation *invocation) {
    return print_text(invocation, write_completion);
}

const Command manual_commands[] = {
    {
        .name = "manual",
        .summary = "Print the manual page",
        .example = "refit manual | man -l -",
        .run = run_manual,
    },
    {
        .name = "completion",
        .summary = "Print the script that completes commands in bash and zsh",
        .example = "source <(refit completion)",
        .run = run_completion,
    },
    {0},
};
