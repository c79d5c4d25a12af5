/* A machine's settings as JSON. It is a file apart, so that the agent's root half links no JSON parser. */
#include "lib/machine/settings.h"

#include "lib/base/json.h"

static void read_setting(const json_t *object, const char *name, uint64_t *setting) {
    if (json_object_get(object, name))
        *setting = json_count_at(object, name);
}

MachineSettings machine_settings_from_json(const json_t *object) {
    MachineSettings settings = machine_defaults;

#define READ_SETTING(name, ...) read_setting(object, #name, &settings.name);
    MACHINE_SETTINGS(READ_SETTING)
    return settings;
}

void machine_settings_to_json(const MachineSettings *settings, json_t *object) {
#define WRITE_SETTING(name, ...) json_object_set_new(object, #name, json_count(settings->name));
    MACHINE_SETTINGS(WRITE_SETTING)
}
