#include "kernel-builds/evidence/conditions.h"

#include "kernel-builds/config/kconfig.h"
#include "kernel-builds/config/symbols.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define NESTING_MAX 16

/* One way in which an object or a folder gets built. */
typedef struct MakeRule {
    char *target; /* "net/ipv4/tcp.o" or "net/ipv4/" */
    char *parent; /* the folder, or the composite object, that lists it */
    Vector options;
    struct MakeRule *next; /* to the same target */
} MakeRule;

typedef struct Graph {
    const char *source;
    Kconfig config;
    Map symbols;
    Map rules; /* by target */

    /* Within a Makefile: for each open conditional, the option that it needs, or NULL. */
    const char *open_conditions[NESTING_MAX];
    size_t depth;
} Graph;

static void graph_done(Graph *graph) {
    MAP_FOREACH(MakeRule, rule, &graph->rules)
        for (MakeRule *next; rule; rule = next) {
            next = rule->next;
            vector_done(&rule->options);
            free(rule->target);
            free(rule->parent);
            free(rule);
        }

    map_done(&graph->rules);
    symbols_done(&graph->symbols);
    kconfig_done(&graph->config);
}

/* The option that `text` starts with, or NULL. */
static const char *find_option(const Graph *graph, const char *text) {
    _cleanup_free_ char *name = text ? xstrndup(text, strspn(text, KCONFIG_NAME_CHARACTERS)) : NULL;
    const Symbol *symbol = name ? map_get(&graph->symbols, name) : NULL;

    return symbol ? symbol->name : NULL;
}

/* False if the line is no conditional. */
static bool read_conditional(Graph *graph, const char *line) {
    const char *option = startswith(line, "ifdef ");

    if (!option && endswith(line, "y)") && strchr(line, '$') == strrchr(line, '$'))
        option = startswith(line, "ifeq ($(");

    if (startswith(line, "ifdef") || startswith(line, "ifndef") || startswith(line, "ifeq") ||
        startswith(line, "ifneq")) {
        if (graph->depth++ < NESTING_MAX)
            graph->open_conditions[graph->depth - 1] = find_option(graph, option);
    } else if (startswith(line, "else")) {
        if (graph->depth > 0 && graph->depth <= NESTING_MAX)
            graph->open_conditions[graph->depth - 1] = NULL;
    } else if (startswith(line, "endif")) {
        if (graph->depth > 0)
            graph->depth--;
    } else
        return false;
    return true;
}

static void add_rule(Graph *graph, const char *folder, const char *parent, const Vector *options, const char *word) {
    MakeRule *rule = new0(MakeRule);

    *rule = (MakeRule){.target = xasprintf("%s%s", folder, word), .parent = xstrdup(parent)};
    VECTOR_FOREACH(const char, option, options)
        vector_push(&rule->options, option);

    rule->next = map_get(&graph->rules, rule->target);
    map_put(&graph->rules, rule->target, rule);
}

/* "LIST-SUFFIX += WORDS". */
static void read_assignment(Graph *graph, const char *folder, char *line) {
    static const char *const folder_lists[] = {"obj", "lib", "core", "drivers", "libs", NULL};
    char *words = strchr(line, '='), *suffix, *rest;
    _cleanup_vector_ Vector options = {0};
    _cleanup_free_ char *parent = NULL;

    if (!words)
        return;

    *words++ = '\0';
    line[strcspn(line, " \t+:")] = '\0';
    suffix = strstr(line, "-$");
    if (!suffix)
        suffix = strrchr(line, '-');
    if (suffix)
        *suffix++ = '\0';

    if (suffix && find_option(graph, startswith(suffix, "$(")))
        vector_push(&options, find_option(graph, startswith(suffix, "$(")));
    for (size_t i = 0; i < MIN(graph->depth, NESTING_MAX); i++)
        if (graph->open_conditions[i])
            vector_push(&options, graph->open_conditions[i]);

    VECTOR_FOREACH(const char, option, &options)
        if (streq(kconfig_value(&graph->config, option), "n"))
            return;

    parent = !suffix || name_lookup(folder_lists, line) >= 0 ? xstrdup(folder) : xasprintf("%s%s.o", folder, line);
    for (const char *word = strtok_r(words, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest))
        if ((endswith(word, ".o") || endswith(word, "/")) && !strchr(word, '$'))
            add_rule(graph, folder, parent, &options, word);
}

static int read_makefile(Graph *graph, const char *name, Error *error) {
    _cleanup_free_ char *path = path_join(graph->source, name);
    _cleanup_free_ char *folder = xstrndup(name, (size_t)(basename(name) - name));
    _cleanup_buffer_ Buffer text = {0};
    int r;

    r = file_read(path, FRAGMENT_SIZE_MAX, &text, error);
    if (r < 0)
        return r;

    for (char *joint = text.data; (joint = strstr(joint, "\\\n"));)
        joint[0] = joint[1] = ' ';

    graph->depth = 0;
    for (char *cursor = text.data, *line; (line = text_next_line(&cursor));) {
        *strchrnul(line, '#') = '\0';
        line = text_strip(line);
        if (!read_conditional(graph, line))
            read_assignment(graph, folder, line);
    }
    return 0;
}

static char *enclosing_folder(const char *target) {
    const char *slash = memrchr(target, '/', strlen(target) - 1);

    return xstrndup(target, slash ? (size_t)(slash + 1 - target) : 0);
}

/* The options that every chain of rules to `target` needs. A target that no Makefile lists gets those of its folder. */
static Vector find_conditions(const Graph *graph, const char *target, unsigned depth) {
    const MakeRule *first = map_get(&graph->rules, target);
    Vector common = {0};

    if (isempty(target) || depth == NESTING_MAX)
        return common;
    if (!first) {
        _cleanup_free_ char *folder = enclosing_folder(target);

        return find_conditions(graph, folder, depth + 1);
    }

    for (const MakeRule *rule = first; rule; rule = rule->next) {
        _cleanup_vector_ Vector conditions = find_conditions(graph, rule->parent, depth + 1);

        VECTOR_FOREACH(const char, option, &rule->options)
            if (!strings_contain(&conditions, option))
                vector_push(&conditions, option);

        if (rule == first)
            common = TAKE_STRUCT(conditions);
        else
            for (size_t i = common.count; i-- > 0;)
                if (!strings_contain(&conditions, common.items[i]))
                    vector_remove_at(&common, i);
    }
    return common;
}

static bool can_be_turned_off(const Graph *graph, const Symbol *symbol) {
    VECTOR_FOREACH(const char, selector, &symbol->selectors)
        if (!streq(kconfig_value(&graph->config, selector), "n"))
            return false;
    return symbol->has_prompt;
}

static void add_line(const Graph *graph, const char *file, Vector *lines) {
    _cleanup_free_ char *object = xasprintf("%.*so", (int)strlen(file) - 1, file), *joined = NULL;
    _cleanup_vector_ Vector conditions = find_conditions(graph, object, 0), settable = {0};

    VECTOR_FOREACH(const char, option, &conditions)
        if (can_be_turned_off(graph, map_get(&graph->symbols, option)))
            vector_push(&settable, option);

    joined = strings_join(&settable, " ");
    if (settable.count > 0)
        vector_push(lines, xasprintf("%s %s\n", file, joined));
}

int conditions_collect(const char *source, const char *objects, const Vector *tree, const Vector *compiled, char **ret,
                       Error *error) {
    _cleanup_free_ char *config_path = path_join(objects, ".config");
    _cleanup_(graph_done) Graph graph = {.source = source};
    _cleanup_strings_ Vector lines = {0};
    int r;

    r = kconfig_add_file(&graph.config, config_path, (KernelVersion){0}, error);
    if (r < 0)
        return r;

    r = symbols_collect(source, tree, &graph.symbols, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, name, tree) {
        if (!streq(basename(name), "Makefile") && !streq(basename(name), "Kbuild"))
            continue;

        r = read_makefile(&graph, name, error);
        if (r < 0)
            return r;
    }

    VECTOR_FOREACH(const char, file, compiled)
        if (endswith(file, ".c") || endswith(file, ".S"))
            add_line(&graph, file, &lines);

    *ret = strings_join(&lines, "");
    return 0;
}
