#include "lib/machine/settings.h"

typedef struct Setting {
    const char *name;
    size_t offset, message_offset;
    uint64_t least, most;
} Setting;

#define SETTING_ROW(member, flag, unit, initial, minimum, maximum, help) \
    {.name = #member,                                                    \
     .offset = offsetof(MachineSettings, member),                        \
     .message_offset = offsetof(SandboxSpec, member),                    \
     .least = (minimum),                                                 \
     .most = (maximum)},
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

bool machine_settings_boot_alike(const MachineSettings *a, const MachineSettings *b) {
    MachineSettings with_other_disk = *a;

    with_other_disk.disk_mib = b->disk_mib;
    return machine_settings_equal(&with_other_disk, b);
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
