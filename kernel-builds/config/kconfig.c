#include "kernel-builds/config/kconfig.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#define UNSET_SUFFIX " is not set"

typedef struct Setting {
    char *option;
    char *value;
    char *place; /* "file:line" */
} Setting;

static void setting_free(Setting *setting) {
    if (!setting)
        return;

    free(setting->option);
    free(setting->value);
    free(setting->place);
    free(setting);
}

static int read_version_limit(char *text, KernelVersion version, bool *ret_applies) {
    const char *since = startswith(text, "since "), *before = startswith(text, "before ");
    KernelVersion bound;

    if (streq(text, "always")) {
        *ret_applies = true;
        return 0;
    }
    if ((!since && !before) || kernel_version_parse(text_or(since, before), &bound) < 0)
        return -EINVAL;

    version.candidate = 0;
    *ret_applies = (kernel_version_compare(version, bound) >= 0) == (since != NULL);
    return 0;
}

/* Splits a line in place. 0 for a comment or a blank. */
static int read_setting(char *line, const char **ret_option, const char **ret_value) {
    bool comment = line[0] == '#';
    char *option = comment ? text_strip(line + 1) : line, *end = option + strspn(option, KCONFIG_NAME_CHARACTERS);
    char *rest = end + strspn(end, " \t"), *value;

    if (isempty(line) || (comment && !(startswith(option, "CONFIG_") && startswith(end, UNSET_SUFFIX))))
        return 0;
    if (!startswith(option, "CONFIG_") || (!comment && *rest != '='))
        return -EINVAL;

    value = text_strip(rest + 1);
    if (value[0] != '"') {
        *strchrnul(value, '#') = '\0';
        value = text_strip(value);
    }

    *end = '\0';
    *ret_option = option;
    *ret_value = comment ? "n" : value;
    return isempty(*ret_value) ? -EINVAL : 1;
}

int kconfig_add(Kconfig *kconfig, const Fragment *fragment, KernelVersion version, Error *error) {
    _cleanup_free_ char *text = xstrdup(fragment->text);
    bool applies = true;
    unsigned number = 0;

    for (char *cursor = text, *line; number++, (line = text_next_line(&cursor));) {
        const char *option, *value;
        Setting *setting;
        int r;

        line = text_strip(line);
        if (startswith(line, "#!")) {
            if (read_version_limit(text_strip(line + 2), version, &applies) < 0)
                return error_set(error, -EINVAL,
                                 "%s:%u: expected \"#! since VERSION\", \"#! before VERSION\" or \"#! always\"",
                                 fragment->name, number);
            continue;
        }

        r = read_setting(line, &option, &value);
        if (r < 0)
            return error_set(error, r, "%s:%u: expected \"CONFIG_NAME=value\" or \"# CONFIG_NAME is not set\"",
                             fragment->name, number);
        if (r == 0 || !applies)
            continue;

        setting = new0(Setting);
        *setting = (Setting){
            .option = xstrdup(option), .value = xstrdup(value), .place = xasprintf("%s:%u", fragment->name, number)};
        setting_free(map_remove(&kconfig->settings, option));
        map_put(&kconfig->settings, setting->option, setting);
    }
    return 0;
}

int kconfig_add_file(Kconfig *kconfig, const char *path, KernelVersion version, Error *error) {
    _cleanup_free_ char *text = NULL;
    int r;

    r = file_read_text(path, FRAGMENT_SIZE_MAX, &text, error);
    if (r < 0)
        return r;

    return kconfig_add(kconfig, &(Fragment){.name = path, .text = text}, version, error);
}

const char *kconfig_value(const Kconfig *kconfig, const char *option) {
    const Setting *setting = map_get(&kconfig->settings, option);

    return setting ? setting->value : "n";
}

char *kconfig_format(const Kconfig *kconfig) {
    _cleanup_vector_ Vector settings = map_values(&kconfig->settings);
    _cleanup_strings_ Vector lines = {0};

    VECTOR_FOREACH(const Setting, setting, &settings)
        vector_push(&lines, streq(setting->value, "n") ? xasprintf("# %s" UNSET_SUFFIX "\n", setting->option)
                                                       : xasprintf("%s=%s\n", setting->option, setting->value));
    return strings_join(&lines, "");
}

int kconfig_check(const Kconfig *wanted, const Kconfig *actual, Error *error) {
    _cleanup_strings_ Vector problems = {0};
    _cleanup_free_ char *list = NULL;

    MAP_FOREACH(const Setting, setting, &wanted->settings) {
        const char *value = kconfig_value(actual, setting->option);

        if (!streq(value, setting->value))
            vector_push(&problems,
                        xasprintf("%s=%s (%s) came out as %s", setting->option, setting->value, setting->place, value));
    }
    if (problems.count == 0)
        return 0;

    list = strings_join(&problems, "; ");
    return error_set(
        error, -EINVAL,
        "Kconfig did not keep what was asked for; check each option's name and dependencies in this kernel: %s", list);
}

void kconfig_done(Kconfig *kconfig) {
    MAP_FOREACH(Setting, setting, &kconfig->settings)
        setting_free(setting);
    map_done(&kconfig->settings);
}

char *kconfig_option_name(const char *text) {
    if (isempty(text) || !consists_of(text, KCONFIG_NAME_CHARACTERS))
        return NULL;
    return xasprintf("CONFIG_%s", text_or(startswith(text, "CONFIG_"), text));
}
