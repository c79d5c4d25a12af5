#include "kernel-builds/triage/features.h"

#include "kernel-builds/triage/record-text.h"
#include "lib/base/text.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Words are as plain_words() gives them. */
static const Feature features[] = {
    {
        /* Classic BPF, which seccomp and socket filters use, needs no option. Nor does what drivers set up for XDP. */
        .option = "CONFIG_BPF_SYSCALL",
        .name = "eBPF",
        .title_words = WORDS(" bpf ", " ebpf ", " sock ops ", " sockmap "),
        .text_words = WORDS(" verifier ", " helper", " kfunc", " tail call", " sock ops ", " sockmap ", " xdp ",
                            " bpf map", " test run ", " bpf prog type ", " bpf storage ", " bpf syscall "),
        .exceptions = WORDS(" classic ", " cbpf ", " seccomp ", " attach filter ", " sock filter ", " socket filter",
                            " reuseport ", " sk filter ", " bpf prog create ", " bpf prepare filter ", " interpreter ",
                            " jit ", " load helper "),
    },
    {
        .option = "CONFIG_TRANSPARENT_HUGEPAGE",
        .name = "transparent huge pages",
        .title_words = WORDS(" thp ", " mthp ", " khugepaged ", " deferred split ", " pmd size", " huge memory "),
        .text_words =
            WORDS(" thp", " mthp", " khugepaged ", " deferred split ", " hpage pmd ", " trans huge ", " huge pmd "),
        .exceptions = WORDS(" hugetlb"),
    },
    {
        .option = "CONFIG_HUGETLBFS",
        .name = "hugetlb pages",
        .title_words = WORDS(" hugetlb"),
        .text_words = WORDS(" hugetlb"),
        .exceptions = WORDS(" thp", " non hugetlb"),
    },
    {
        .option = "CONFIG_MEMORY_FAILURE",
        .name = "pages with hardware errors",
        .title_words = WORDS(" hwpoison", " memory failure "),
        .text_words = WORDS(" hwpoison", " memory failure "),
    },
    {
        .option = "CONFIG_MEMCG",
        .name = "memory cgroups",
        .title_words = WORDS(" memcg"),
        .text_words = WORDS(" memcg", " mem cgroup "),
    },
    {
        .option = "CONFIG_USERFAULTFD",
        .name = "userfaultfd",
        .title_words = WORDS(" userfaultfd ", " uffd"),
        .text_words = WORDS(" userfaultfd ", " uffd"),
    },
    {
        .option = "CONFIG_UPROBES",
        .name = "uprobes",
        .title_words = WORDS(" uprobe", " uretprobe"),
        .text_words = WORDS(" uprobe", " uretprobe"),
    },
    {
        .option = "CONFIG_KSM",
        .name = "page merging",
        .title_words = WORDS(" ksm "),
        .text_words = WORDS(" ksm", " mergeable "),
    },
    {
        .option = "CONFIG_KEXEC_CORE",
        .name = "kexec",
        .title_words = WORDS(" kexec ", " kdump "),
        .text_words = WORDS(" kexec ", " kdump "),
    },
    {
        .option = "CONFIG_GCOV_KERNEL",
        .name = "gcov",
        .title_words = WORDS(" gcov "),
        .text_words = WORDS(" gcov "),
    },
};

/* "!CONFIG_X", "CONFIG_X=n", "CONFIG_X is not set", "without THP", "THP is disabled", "THP too" and the like. */
static bool tells_of_absence(const Feature *feature, const char *text, const char *words) {
    static const char *const before[] = {" without", " no", " non", " also"};
    static const char *const after[] = {"n ",   "is not ",  "not ",        "is disabled", "disabled", "is off",
                                        "off ", "is unset", "independent", "too ",        "as well "};
    _cleanup_free_ char *negated = xasprintf("!%s", feature->option), *option = plain_words(feature->option);
    _cleanup_vector_ Vector names = {0};

    vector_push(&names, option);
    for (const char *const *word = feature->title_words; *word; word++)
        vector_push(&names, *word);

    VECTOR_FOREACH(const char, name, &names)
        for (const char *found = words; (found = strstr(found, name)); found++) {
            const char *rest = strchr(found + strlen(name) - 1, ' ');

            ARRAY_FOREACH(word, before, ELEMENTSOF(before))
                if ((size_t)(found - words) >= strlen(*word) && startswith(found - strlen(*word), *word))
                    return true;
            ARRAY_FOREACH(word, after, ELEMENTSOF(after))
                if (startswith(rest + 1, *word))
                    return true;
        }
    return strstr(text, negated);
}

/* "... for anon and hugetlb" */
static bool is_one_of_several(const Feature *feature, const char *headline) {
    for (const char *const *word = feature->title_words; *word; word++) {
        _cleanup_free_ char *last = xasprintf(" and%s", *word);
        const char *found = strstr(headline, *word);

        if (strstr(headline, last) || (found && startswith(strchr(found + strlen(*word) - 1, ' '), " and ")))
            return true;
    }
    return false;
}

char *features_in_text(const char *title, const char *description) {
    const char *repeated = isempty(title) ? NULL : strstr(description, title);
    _cleanup_free_ char *headline = plain_words(title), *body = NULL, *whole = NULL;
    _cleanup_vector_ Vector options = {0};

    ARRAY_FOREACH(feature, features, ELEMENTSOF(features)) {
        if (!has_any_word(headline, feature->title_words) || is_one_of_several(feature, headline))
            continue;

        if (!body) {
            body = plain_words(repeated ? repeated + strlen(title) : description);
            whole = xasprintf("%s%s", headline, body + 1);
        }
        if (has_any_word(body, feature->text_words) &&
            !(feature->exceptions && has_any_word(whole, feature->exceptions)) &&
            !tells_of_absence(feature, description, whole))
            vector_push(&options, feature->option);
    }
    return options.count > 0 ? strings_join(&options, ",") : NULL;
}

const Feature *title_names_absent_feature(const Advisory *advisory, const Subject *subject) {
    _cleanup_free_ char *headline = plain_words(text_or(advisory->title, ""));
    const Feature *found = NULL;

    ARRAY_FOREACH(feature, features, ELEMENTSOF(features))
        if (subject->options.count > 0 && !map_get(&subject->options, feature->option) &&
            has_any_word(headline, feature->title_words) &&
            (!found || list_contains(text_or(advisory->features, ""), feature->option)))
            found = feature;
    return found;
}
