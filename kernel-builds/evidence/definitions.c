#include "kernel-builds/evidence/definitions.h"

#include <ctype.h>

#include "lib/base/text.h"

/* These take arguments, and stand before or after a function's name. */
static const char *const annotations[] = {
    "__acquires",  "__aligned",     "__alloc_size",       "__attribute__", "__cond_acquires",
    "__must_hold", "__printf",      "__realloc_size",     "__releases",    "__scanf",
    "__section",   "__diagnose_as", "__must_hold_shared", "__nonnull",     NULL,
};

char *definition_name(const char *line) {
    const char *end = line + strcspn(line, "={");

    if ((!isalpha((unsigned char)line[0]) && line[0] != '_') || startswith(line, "typedef"))
        return NULL;

    for (const char *word = line; word < end;) {
        size_t length = strspn(word, IDENTIFIER_CHARACTERS);

        if (length > 0 && word[length] == '(') {
            _cleanup_free_ char *name = xstrndup(word, length);

            if (name_lookup(annotations, name) < 0)
                return TAKE_PTR(name);
        }
        word += MAX(length, 1);
    }
    return NULL;
}

typedef struct Scanner {
    Definitions found;
    Definition current; /* it has no name between definitions */
    bool in_body, in_comment, in_macro;
} Scanner;

/* Whether the line is part of a comment or of a directive. */
static bool skip_line(Scanner *scanner, const char *line) {
    const char *opening = strstr(line, "/*");
    bool is_skipped = scanner->in_comment || scanner->in_macro || line[0] == '#';

    scanner->in_macro = (scanner->in_macro || line[0] == '#') && endswith(line, "\\");
    if (scanner->in_comment)
        scanner->in_comment = !strstr(line, "*/");
    else
        scanner->in_comment = opening == line + strspn(line, " \t") && !strstr(opening, "*/");
    return is_skipped;
}

static void end_definition(Scanner *scanner, unsigned number) {
    scanner->current.last_line = number;
    scanner->in_body = false;
    *ARRAY_APPEND(scanner->found.items, scanner->found.count) = TAKE_STRUCT(scanner->current);
}

static void scan_between_bodies(Scanner *scanner, const char *line, unsigned number) {
    char *name = definition_name(line);
    const char *brace = strchr(line, '{');

    if (name) {
        free(scanner->current.name);
        scanner->current = (Definition){.name = name, .first_line = number};
    }
    if (!scanner->current.name)
        return;

    if (brace && strchr(brace, '}'))
        end_definition(scanner, number);
    else if (brace && !strchr(line, '='))
        scanner->in_body = true;
    else if (strpbrk(line, ";="))
        free(TAKE_PTR(scanner->current.name));
}

Definitions definitions_find(char *text) {
    Scanner scanner = {0};
    unsigned number = 0;

    for (char *cursor = text, *line; number++, (line = text_next_line(&cursor));) {
        if (skip_line(&scanner, line))
            continue;

        if (!scanner.in_body)
            scan_between_bodies(&scanner, line, number);
        else if (line[0] == '}')
            end_definition(&scanner, number);
    }

    free(scanner.current.name);
    return scanner.found;
}

void definitions_done(Definitions *definitions) {
    ARRAY_FOREACH(definition, definitions->items, definitions->count)
        free(definition->name);
    free(definitions->items);
    *definitions = (Definitions){0};
}
