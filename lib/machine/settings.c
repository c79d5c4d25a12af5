#include "lib/machine/settings.h"

typedef struct Setting {
    const char *name;
    size_t offset, message_offset;
    uint64_t least, most;
} Setting;

#define SETTING_ROW(name, flag, unit, initial, least, most, help) \
    {#name, offsetof(MachineSettings, name), offsetof(SandboxSpec, name), (least), (most)},
#define SETTING_DEFAULT(name, flag, unit, initial, ...) .name = (initial),

static const Setting table[] = {MACHINE_SETTINGS(SETTING_ROW)};

const MachineSettings machine_defaults = {MACHINE_SETTINGS(SETTING_DEFAULT)};

static uint64_t read_number(const void *record, size_t offset) {
    return *(const uint64_t *)((const char *)record + offset);
}

static void write_number(void *record, size_t offset, uint64_t value) {
    *(uint64_t *)((char *)record + offset) = value;
}

bool machine_settings_equal(const MachineSettings *a, const MachineSettings *b) {
    return memcmp(a, b, sizeof(MachineSettings)) == 0;
}

const char *machine_settings_find_bad(const MachineSettings *settings) {
    ARRAY_FOREACH(setting, table, ELEMENTSOF(table)) {
        uint64_t value = read_number(settings, setting->offset);

        if (value < setting->least || value > setting->most)
            return setting->name;
    }
    return NULL;
}

MachineSettings machine_settings_from_message(const SandboxSpec *message) {
    MachineSettings settings;

    ARRAY_FOREACH(setting, table, ELEMENTSOF(table))
        write_number(&settings, setting->offset, read_number(message, setting->message_offset));
    return settings;
}

void machine_settings_to_message(const MachineSettings *settings, SandboxSpec *message) {
    ARRAY_FOREACH(setting, table, ELEMENTSOF(table))
        write_number(message, setting->message_offset, read_number(settings, setting->offset));
}

MachineSettings machine_settings_from_json(const json_t *object) {
    MachineSettings settings = machine_defaults;

    ARRAY_FOREACH(setting, table, ELEMENTSOF(table))
        if (json_object_get(object, setting->name))
            write_number(&settings, setting->offset, json_count_at(object, setting->name));
    return settings;
}

void machine_settings_to_json(const MachineSettings *settings, json_t *object) {
    ARRAY_FOREACH(setting, table, ELEMENTSOF(table))
        json_object_set_new(object, setting->name, json_count(read_number(settings, setting->offset)));
}
