#include "lib/base/options.h"

#include "lib/base/text.h"

const Option standard_options[] = {
    {"json", NULL, "Print the result as JSON"},
    {"help", NULL, "Show this help", .letter = 'h'},
    {0},
};

static const Option *find_option(const Option *options, const char *name, size_t length) {
    for (; options && options->name; options++)
        if ((strlen(options->name) == length && strncmp(options->name, name, length) == 0) ||
            (length == 2 && name[0] == '-' && name[1] == options->letter))
            return options;
    return NULL;
}

/* Takes the option at argv[*index], and its value. Names are never abbreviated, as getopt_long() would
 * allow: a new option must not break a script. */
static int take_option(int argc, char **argv, int *index, const Option *options, json_t *found, Error *error) {
    const char *word = argv[*index];
    const char *name = text_or(startswith(word, "--"), word), *end = strchrnul(name, '=');
    const char *value = *end ? end + 1 : NULL;
    size_t length = (size_t)(end - name);
    const Option *option = find_option(options, name, length);

    if (!option)
        option = find_option(standard_options, name, length);
    if (!option)
        return error_set(error, -EINVAL, "unknown option %.*s", (int)(end - word), word);
    if (!option->value && value)
        return error_set(error, -EINVAL, "--%s takes no value", option->name);

    if (option->value && !value && *index + 1 < argc)
        value = argv[++*index];
    if (option->value && isempty(value))
        return error_set(error, -EINVAL, "--%s needs a value: %s", option->name, option->value);

    if (!json_object_get(found, option->name))
        json_object_set_new(found, option->name, json_array());
    else if (option->value && !option->repeats)
        return error_set(error, -EINVAL, "--%s is given twice", option->name);

    json_array_append_new(json_object_get(found, option->name), json_string_nocheck(text_or(value, "")));
    return 0;
}

int arguments_parse(int argc, char **argv, const Option *options, size_t options_end_after, Arguments *ret,
                    Error *error) {
    _cleanup_(arguments_done) Arguments arguments = {.options = json_object()};
    bool options_ended = false;

    for (int i = 1; i < argc; i++) {
        int r;

        if (options_ended || argv[i][0] != '-' || streq(argv[i], "-")) {
            vector_push(&arguments.operands, argv[i]);
            options_ended |= options_end_after > 0 && arguments.operands.count > options_end_after;
        } else if (streq(argv[i], "--"))
            options_ended = true;
        else if ((r = take_option(argc, argv, &i, options, arguments.options, error)) < 0)
            return r;
    }

    *ret = TAKE_STRUCT(arguments);
    return 0;
}

void arguments_done(Arguments *arguments) {
    json_decref(TAKE_PTR(arguments->options));
    vector_done(&arguments->operands);
}

bool arguments_flag(const Arguments *arguments, const char *name) {
    return json_object_get(arguments->options, name);
}

const char *arguments_value(const Arguments *arguments, const char *name) {
    return json_string_value(json_array_get(json_object_get(arguments->options, name), 0));
}

const char *arguments_operand(const Arguments *arguments, size_t index) {
    return index < arguments->operands.count ? arguments->operands.items[index] : NULL;
}

Vector arguments_values(const Arguments *arguments, const char *name) {
    Vector values = {0};

    JSON_FOREACH(value, json_object_get(arguments->options, name))
        vector_push(&values, json_string_value(value));
    return values;
}

static void print_options(FILE *out, const Option *options) {
    for (; options && options->name; options++) {
        const char letter[] = {'-', options->letter, ',', ' ', '\0'};
        _cleanup_free_ char *usage =
            xasprintf("%s--%s %s", options->letter ? letter : "", options->name, text_or(options->value, ""));

        fprintf(out, "  %-24s %s%s\n", usage, options->help, options->repeats ? " (may be repeated)" : "");
    }
}

void options_print_help(FILE *out, const Option *options) {
    fputs("Options:\n", out);
    print_options(out, options);
    print_options(out, standard_options);
}

int daemon_arguments_parse(int argc, char **argv, const Option *options, const char *summary, const char *example,
                           Arguments *ret, Error *error) {
    const char *program = program_invocation_short_name;
    int r;

    r = arguments_parse(argc, argv, options, 0, ret, error);
    if (r < 0)
        return error_prefix(error, r, "see `%s --help`", program);
    if (ret->operands.count > 0)
        return error_set(error, -EINVAL, "see `%s --help`: unexpected \"%s\"", program, arguments_operand(ret, 0));

    if (arguments_flag(ret, "help")) {
        printf("%s\n\nUsage: %s [OPTIONS]\n\n", summary, program);
        options_print_help(stdout, options);
        printf("\nExample:\n  %s\n", example);
    } else if (arguments_flag(ret, "version"))
        printf("%s " REFIT_VERSION "\n", program);
    else
        return 1;
    return 0;
}
