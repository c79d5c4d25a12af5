#include "lib/bundle/kernel-version.h"

#include <ctype.h>
#include <stdio.h>

#include "lib/base/text.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyz"

static const char *take_number(const char *text, uint16_t *ret) {
    unsigned value = 0;

    if (!isdigit((unsigned char)*text))
        return NULL;

    for (; isdigit((unsigned char)*text); text++) {
        value = 10 * value + (unsigned)(*text - '0');
        if (value > UINT16_MAX)
            return NULL;
    }

    *ret = (uint16_t)value;
    return text;
}

/* Returns what follows the version, or NULL. */
static const char *take_version(const char *text, KernelVersion *ret) {
    uint16_t parts[4] = {0};
    size_t count = 1;
    bool old_style;

    text = take_number(text_or(startswith(text, "v"), text), &parts[0]);
    for (; text && *text == '.' && count < ELEMENTSOF(parts); count++)
        text = take_number(text + 1, &parts[count]);

    old_style = parts[0] <= 2;
    if (!text || count < 2 || parts[0] == 0 || (count == 4 && !old_style))
        return NULL;

    *ret = (KernelVersion){
        .major = parts[0],
        .minor = parts[1],
        .series = old_style ? parts[2] : 0,
        .stable = parts[old_style ? 3 : 2],
    };
    return text;
}

int kernel_version_parse(const char *text, KernelVersion *ret) {
    KernelVersion version;
    const char *rest = take_version(text, &version);

    if (rest && startswith(rest, "-rc")) {
        rest = take_number(rest + strlen("-rc"), &version.candidate);

        /* Zero would stand for the release itself. */
        if (version.candidate == 0)
            return -EINVAL;
    }
    if (!rest || *rest != '\0')
        return -EINVAL;

    *ret = version;
    return 0;
}

/* Finds "rc7" however a packager joined it on: -RC7, ~rc7, _rc7, -0.rc7.fc44 or -070000rc7-generic. Fails for a kernel
 * from before or between releases that has no such number. */
static int read_candidate(const char *suffix, uint16_t *ret) {
    static const char *const unnumbered[] = {"pre", "alpha", "beta", "next", NULL};
    _cleanup_free_ char *lower = text_to_lower(xstrdup(suffix));
    uint16_t candidate = 0;

    for (const char *rest = lower; *(rest += strcspn(rest, LETTERS));) {
        _cleanup_free_ char *word = xstrndup(rest, strspn(rest, LETTERS));

        rest += strlen(word);
        if (name_lookup(unnumbered, word) >= 0)
            return -EINVAL;
        if (streq(word, "rc") && (!take_number(rest + strspn(rest, ".-"), &candidate) || candidate == 0))
            return -EINVAL;
    }

    /* To Debian, a tilde means "before". */
    if (suffix[0] == '~' && candidate == 0)
        return -EINVAL;

    *ret = candidate;
    return 0;
}

int kernel_version_parse_release(const char *text, KernelVersion *ret) {
    KernelVersion version;
    const char *suffix = take_version(text, &version);

    if (!suffix || read_candidate(suffix, &version.candidate) < 0)
        return -EINVAL;
    if (version.candidate == 0 && !strchr("-+_", suffix[0]))
        return -EINVAL;

    *ret = version;
    return 0;
}

static int compare_branches(KernelVersion a, KernelVersion b) {
    if (a.major != b.major)
        return CMP(a.major, b.major);
    if (a.minor != b.minor)
        return CMP(a.minor, b.minor);
    return CMP(a.series, b.series);
}

/* A release comes after all of its candidates. */
static int candidate_rank(KernelVersion version) {
    return version.candidate > 0 ? version.candidate : INT_MAX;
}

int kernel_version_compare(KernelVersion a, KernelVersion b) {
    if (compare_branches(a, b) != 0)
        return compare_branches(a, b);
    if (a.stable != b.stable)
        return CMP(a.stable, b.stable);
    return CMP(candidate_rank(a), candidate_rank(b));
}

bool kernel_version_same_branch(KernelVersion a, KernelVersion b) {
    return compare_branches(a, b) == 0;
}

bool kernel_version_contains(KernelVersion version, KernelVersion release) {
    return kernel_version_compare(release, version) <= 0 &&
           (release.stable == 0 || kernel_version_same_branch(release, version));
}

KernelVersion kernel_version_next_branch(KernelVersion version) {
    return version.major <= 2 ? (KernelVersion){.major = version.major,
                                                .minor = version.minor,
                                                .series = (uint16_t)(version.series + 1)}
                              : (KernelVersion){.major = version.major, .minor = (uint16_t)(version.minor + 1)};
}

const char *kernel_version_format(char text[KERNEL_VERSION_TEXT_SIZE], KernelVersion version) {
    char *end = text + sprintf(text, "%u.%u", version.major, version.minor);

    if (version.major <= 2)
        end += sprintf(end, ".%u", version.series);
    if (version.stable > 0)
        end += sprintf(end, ".%u", version.stable);
    if (version.candidate > 0)
        sprintf(end, "-rc%u", version.candidate);
    return text;
}
