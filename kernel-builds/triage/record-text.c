#include "kernel-builds/triage/record-text.h"

#include <ctype.h>

#include "kernel-builds/evidence/definitions.h"
#include "lib/base/text.h"

static const char *const corruption_words[] = {
    "use after free",  "used after free", " uaf",       "double free",          "memory corruption",
    "bounds write",    "bound write",     " oob write", "write of size",        "buffer overflow",
    "heap overflow",   "type confusion",  " dangling ", "privilege escalation", "escalate privilege",
    "arbitrary write", "arbitrary code",  NULL,
};
static const char *const bounds_words[] = {
    "out of bound", " oob ", "overflow", "overrun", "overwrit", " freed ", "after free", NULL,
};
static const char *const mere_read_words[] = {"bounds read", "bound read", " oob read", "read of size", NULL};
static const char *const lifetime_words[] = {
    " race", "refcount", "reference count", "underflow", " shared ", " in place ", "page cache", NULL,
};
static const char *const stray_access_words[] = {"out of bound", " oob ", "integer overflow", "overrun", NULL};
static const char *const harmless_words[] = {" leak", "memleak", " null",  "deadlock",   " warn",     "lockup", " hang",
                                             " divi", "lockdep", " sleep", " data race", "recursion", "uninit", NULL};

static const char *const hardware_words[] = {"crafted image",
                                             "crafted filesystem",
                                             "crafted file system",
                                             "malicious image",
                                             "malicious filesystem",
                                             "malicious device",
                                             "malicious usb",
                                             "firmware",
                                             NULL};
static const char *const root_words[] = {"cap sys admin", "cap sys module", "cap sys rawio", NULL};
static const char *const namespace_words[] = {"user namespace", "userns", "unshare", NULL};

char *plain_words(const char *text) {
    char *words = xcalloc(strlen(text) + 3, 1), *end = words;

    *end++ = ' ';
    for (; *text; text++)
        if (isalpha((unsigned char)*text))
            *end++ = (char)(*text | 0x20);
        else if (end[-1] != ' ')
            *end++ = ' ';
    if (end[-1] != ' ')
        *end = ' ';
    return words;
}

bool has_any_word(const char *words, const char *const *wanted) {
    for (; *wanted; wanted++)
        if (strstr(words, *wanted))
            return true;
    return false;
}

BugClass bug_classify(const char *title, const char *description) {
    _cleanup_free_ char *headline = plain_words(text_or(title, "")), *body = plain_words(text_or(description, ""));

    if (has_any_word(headline, corruption_words) || has_any_word(body, corruption_words))
        return BUG_CORRUPTION;
    if ((has_any_word(headline, bounds_words) && !has_any_word(headline, mere_read_words)) ||
        (has_any_word(body, stray_access_words) && !has_any_word(body, mere_read_words)))
        return BUG_BOUNDS;
    return has_any_word(headline, lifetime_words) ? BUG_LIFETIME : BUG_OTHER;
}

bool title_is_harmless(const char *title) {
    _cleanup_free_ char *headline = plain_words(text_or(title, ""));

    return has_any_word(headline, harmless_words);
}

/* Each value has a line of its own, such as "PR:L - Any user may ...". These four say what an attack needs. */
static char *list_conditions(const char *scenarios) {
    static const char *const metrics[] = {"AV:", "AC:", "PR:", "UI:"};
    _cleanup_free_ char *copy = xstrdup(scenarios), *joined = NULL;
    _cleanup_vector_ Vector lines = {0};

    for (char *cursor = copy, *line; (line = text_next_line(&cursor));)
        ARRAY_FOREACH(metric, metrics, ELEMENTSOF(metrics))
            if (startswith(line, *metric))
                vector_push(&lines, line);

    joined = strings_join(&lines, " ");
    return plain_words(joined);
}

Reach reach_classify(const char *vector, const char *scenarios) {
    _cleanup_free_ char *conditions = list_conditions(text_or(scenarios, ""));

    if (!vector)
        return REACH_UNKNOWN;
    if (strstr(vector, "/AV:P") || has_any_word(conditions, hardware_words))
        return REACH_HARDWARE;
    if (strstr(vector, "/PR:H") || (has_any_word(conditions, root_words) && !has_any_word(conditions, namespace_words)))
        return REACH_ROOT;
    return strstr(vector, "/AV:N") || strstr(vector, "/AV:A") ? REACH_NETWORK : REACH_USER;
}

Vector list_code_names(const char *text) {
    Vector names = {0};

    for (size_t length; *text && names.count <= CODE_NAMES_MAX; text += MAX(length, 1)) {
        _cleanup_free_ char *word = NULL;

        length = strspn(text, IDENTIFIER_CHARACTERS);
        if (length == 0 || isdigit((unsigned char)text[0]) || text[length] == ':' ||
            (!memchr(text, '_', length) && !startswith(text + length, "()")))
            continue;

        word = xstrndup(text, length);
        if (!strings_contain(&names, word))
            vector_push(&names, TAKE_PTR(word));
    }
    return names;
}
