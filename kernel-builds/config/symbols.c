#include "kernel-builds/config/symbols.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#define KCONFIG_SIZE_MAX (4 * MIB)

static Symbol *add_symbol(Map *symbols, const char *word) {
    _cleanup_free_ char *name = xasprintf("CONFIG_%.*s", (int)strcspn(word, " \t#"), word);
    Symbol *symbol = map_get(symbols, name);

    if (!symbol) {
        symbol = xcalloc(1, sizeof(Symbol) + strlen(name) + 1);
        string_copy(symbol->name, strlen(name) + 1, name);
        map_put(symbols, symbol->name, symbol);
    }
    return symbol;
}

static bool is_prompt(const char *line) {
    static const char *const keywords[] = {"bool", "tristate", "prompt"};

    ARRAY_FOREACH(keyword, keywords, ELEMENTSOF(keywords)) {
        const char *rest = startswith(line, *keyword);

        if (rest)
            return strpbrk(rest, "\"'") == rest + strspn(rest, " \t");
    }

    return false;
}

static void read_kconfig(Map *symbols, char *text) {
    Symbol *symbol = NULL;

    for (char *cursor = text, *line; (line = text_next_line(&cursor));) {
        char *stripped = text_strip(line);
        const char *name = startswith(text_or(startswith(stripped, "menu"), stripped), "config");
        const char *selected =
            strstr(stripped, " if ") || strstr(stripped, "\tif ") ? NULL : startswith(stripped, "select");

        if (name && (*name == ' ' || *name == '\t'))
            symbol = add_symbol(symbols, name + strspn(name, " \t"));
        else if (streq(stripped, "choice"))
            symbol = NULL;
        else if (symbol && selected && (*selected == ' ' || *selected == '\t'))
            vector_push(&add_symbol(symbols, selected + strspn(selected, " \t"))->selectors, symbol->name);
        else if (symbol && is_prompt(stripped))
            symbol->has_prompt = true;
    }
}

int symbols_collect(const char *source, const Vector *tree, Map *ret, Error *error) {
    _cleanup_(symbols_done) Map symbols = {0};

    VECTOR_FOREACH(const char, name, tree) {
        _cleanup_buffer_ Buffer text = {0};
        _cleanup_free_ char *path = NULL;
        int r;

        if (!startswith(basename(name), "Kconfig") ||
            (startswith(name, "arch/") && strchr(name + strlen("arch/"), '/') && !startswith(name, "arch/x86/")))
            continue;

        path = path_join(source, name);
        r = file_read(path, KCONFIG_SIZE_MAX, &text, error);
        if (r < 0)
            return r;
        read_kconfig(&symbols, text.data);
    }

    *ret = TAKE_STRUCT(symbols);
    return 0;
}

void symbols_done(Map *symbols) {
    MAP_FOREACH(Symbol, symbol, symbols)
        vector_done(&symbol->selectors);
    map_free_values(symbols);
}
