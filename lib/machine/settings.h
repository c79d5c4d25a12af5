/* The settings of a sandbox that its node acts on, each described once. The command line's flag, the API's key, the
 * database's column, the link's field and the node's journal all follow this table. docs/contributing.md shows how to
 * add one. */
#pragma once

#include "lib/base/json.h"
#include "proto/link.pb-c.h"

#define SANDBOX_CPUS_MAX 64
#define SANDBOX_MEMORY_MIB_MIN 96
#define SANDBOX_MEMORY_MIB_DEFAULT 256
#define SANDBOX_MEMORY_MIB_MAX (1024 * KIB)
#define SANDBOX_DISK_MIB_MIN 16
#define SANDBOX_DISK_MIB_MAX (1024 * KIB)

/* SETTING(name, flag, unit, default, least, most, help). The unit is COUNT or MIB. */
/* clang-format off */
#define MACHINE_SETTINGS(SETTING)                                                                                  \
    SETTING(cpus, "cpus", COUNT, 1, 1, SANDBOX_CPUS_MAX,                                                           \
            "How many CPUs (default: 1)")                                                                          \
    SETTING(memory_mib, "memory", MIB, SANDBOX_MEMORY_MIB_DEFAULT, SANDBOX_MEMORY_MIB_MIN, SANDBOX_MEMORY_MIB_MAX, \
            "How much memory (default: 256M)")                                                                     \
    SETTING(disk_mib, "disk", MIB, 1024, SANDBOX_DISK_MIB_MIN, SANDBOX_DISK_MIB_MAX,                               \
            "The size of its writable disk (default: 1G)")
/* clang-format on */

typedef struct MachineSettings {
#define SETTING_MEMBER(name, ...) uint64_t name;
    MACHINE_SETTINGS(SETTING_MEMBER)
} MachineSettings;

extern const MachineSettings machine_defaults;

bool machine_settings_equal(const MachineSettings *a, const MachineSettings *b);

/* Whether a VM that was booted with one can serve the other. A disk comes only later, so its size does not count. */
bool machine_settings_boot_alike(const MachineSettings *a, const MachineSettings *b);

/* The name of a setting that is out of its range, or NULL. */
const char *machine_settings_find_bad(const MachineSettings *settings);

MachineSettings machine_settings_from_message(const SandboxSpec *message);
void machine_settings_to_message(const MachineSettings *settings, SandboxSpec *message);

/* Each setting is a key of `object`. One that is missing reads as its default. */
MachineSettings machine_settings_from_json(const json_t *object);
void machine_settings_to_json(const MachineSettings *settings, json_t *object);
