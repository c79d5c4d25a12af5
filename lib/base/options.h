/* Command lines, parsed and explained from one table. */
#pragma once

#include <stdio.h>

#include "lib/base/json.h"
#include "lib/base/vector.h"

typedef struct Option {
    const char *name;  /* without the dashes; NULL ends the table */
    const char *value; /* what to call its value in the help; NULL for a flag */
    const char *help;
    bool repeats;
    char letter; /* its short form, if it has one */
} Option;

/* Those that every command has. */
extern const Option standard_options[];

typedef struct Arguments {
    json_t *options; /* name -> list of values */
    Vector operands; /* point into argv */
} Arguments;

/* argv[0] is skipped. Options may follow operands, up to "--", or up to the operand after the first
 * `options_end_after` of them where that is not 0. --help and --json are always known. */
int arguments_parse(int argc, char **argv, const Option *options, size_t options_end_after, Arguments *ret,
                    Error *error);
void arguments_done(Arguments *arguments);

bool arguments_flag(const Arguments *arguments, const char *name);

/* NULL if the option was not given. */
const char *arguments_value(const Arguments *arguments, const char *name);
const char *arguments_operand(const Arguments *arguments, size_t index);

/* Every value of a repeating option. The strings are borrowed. */
Vector arguments_values(const Arguments *arguments, const char *name);

/* For a program with options alone, --version among them. 0 if it has printed the help or the version. */
int daemon_arguments_parse(int argc, char **argv, const Option *options, const char *summary, const char *example,
                           Arguments *ret, Error *error);

void options_print_help(FILE *out, const Option *options);
