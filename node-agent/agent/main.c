/* refit-agent: makes one KVM host match its desired state.
 *
 * It starts as root, reads its configuration, and splits in two. The root half becomes refit-root. All that follows the
 * split here runs with no privilege. */
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/options.h"
#include "lib/base/program.h"
#include "lib/base/text.h"
#include "lib/machine/boot.h"
#include "lib/machine/initramfs.h"
#include "node-agent/agent/check.h"
#include "node-agent/agent/exporter.h"
#include "node-agent/agent/split.h"

static const Option options[] = {
    {"config", "FILE", "The configuration (default: " AGENT_CONFIG_PATH ")"},
    {"check", NULL, "Check the configuration and this host, say how to mend each finding, and exit"},
    {"version", NULL, "Print the version"},
    {0},
};

static int establish_identity(const AgentConfig *config, const char *join_token, Identity *identity, Error *error) {
    bool has_joined_anew;
    int r;

    r = identity_establish(config, join_token, identity, &has_joined_anew, error);
    if (r < 0)
        return r;

    /* The node may have been in quarantine, so none of its old credentials may stay in use. */
    if (has_joined_anew)
        return broker_control_forget_credentials(error);
    return 0;
}

static int serve(const AgentConfig *config, int root_fd, const char *join_token, const Buffer *initramfs,
                 Error *error) {
    static Reconciler reconciler;
    static Identity identity;
    static Uplink uplink;
    static Exporter exporter;
    sd_event *event;
    int r;

    r = folder_prepare(".", error);
    if (r < 0)
        return r;

    r = establish_identity(config, join_token, &identity, error);
    if (r < 0)
        return r;

    event = loop_new();
    r = uplink_start(&uplink, event, &identity, &reconciler, error);
    if (r < 0)
        return r;

    r = reconciler_start(&reconciler, event, config, root_fd, &identity.keys.api, initramfs, error);
    if (r < 0)
        return r;

    if (config->has_metrics) {
        r = exporter_start(&exporter, event, &config->metrics, &uplink, error);
        if (r < 0)
            return r;
    }

    if (config->host.accelerator == USE_EMULATION)
        log_warning("this node is set to use emulation, which is no security boundary");
    loop_run(event);
}

static int start(const char *config_path, Error *error) {
    _cleanup_free_ char *join_token = NULL;
    _cleanup_(agent_config_done) AgentConfig config = {0};
    _cleanup_buffer_ Buffer initramfs = {0};
    int root_fd, r;

    r = agent_config_read(config_path, &config, error);
    if (r < 0)
        return r;

    if (path_exists(config.join_token_file)) {
        r = file_read_text(config.join_token_file, 4 * KIB, &join_token, error);
        if (r < 0)
            return r;
    }

    r = initramfs_make(&initramfs, error);
    if (r < 0)
        return r;

    umask(022);
    log_as_daemon();
    root_fd = agent_split(&config, error);
    if (root_fd < 0)
        return root_fd;

    return serve(&config, root_fd, join_token, &initramfs, error);
}

static int check(const char *config_path, bool json, Error *error) {
    _cleanup_(agent_config_done) AgentConfig config = {0};
    int r = agent_config_read(config_path, &config, error);
    Checklist list;

    if (r < 0)
        return r;

    list = agent_check(&config);
    return checklist_finish(&list, json);
}

static int run(int argc, char **argv, Error *error) {
    _cleanup_(arguments_done) Arguments arguments = {0};
    const char *config_path;
    int r;

    r = daemon_arguments_parse(argc, argv, options, "Runs the sandboxes on this host.",
                               "refit-agent --config agent.yaml", &arguments, error);
    if (r <= 0)
        return r;

    config_path = text_or(arguments_value(&arguments, "config"), AGENT_CONFIG_PATH);
    return arguments_flag(&arguments, "check") ? check(config_path, arguments_flag(&arguments, "json"), error)
                                               : start(config_path, error);
}

int main(int argc, char **argv) {
    Error error = {0};

    program_start();
    return program_finish(run(argc, argv, &error), &error);
}
