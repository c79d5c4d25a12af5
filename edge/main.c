/* refit-edge: carries commands, copies, connections and moving disks, so that the coordinator need not. It also
 * serves E2B's API.
 *
 * It stores nothing and needs no privilege. Its keys are new each time it starts, and others learn them from the
 * coordinator. */
#include "edge/e2b/server.h"
#include "edge/front.h"
#include "lib/base/base64.h"
#include "lib/base/checklist.h"
#include "lib/base/log.h"
#include "lib/base/options.h"
#include "lib/base/program.h"
#include "lib/base/text.h"

typedef struct Edge {
    EdgeConfig config;
    LinkKey secret;
    Pin pin;
    Tasks tasks;
    Previews previews;
    Nodes nodes;
    Inquirer inquirer;
    Front front;
    E2bServer e2b;
} Edge;

static const Option options[] = {
    {"config", "FILE", "The configuration (default: " EDGE_CONFIG_PATH ")"},
    {"check", NULL, "Check the configuration and the token, and exit"},
    {"version", NULL, "Print the version"},
    {0},
};

static void connect_parts(Edge *edge, sd_event *event) {
    EdgeCard *card = &edge->inquirer.card;
    LinkKey public;

    edge->secret = link_key_generate();
    public = link_key_public(&edge->secret);
    edge_card__init(card);
    card->key = base64_encode(&public, sizeof(public));
    card->url = edge->config.url;
    card->pin = (ProtobufCBinaryData){.len = sizeof(edge->pin), .data = edge->pin.bytes};
    card->endpoint = edge->config.endpoint;
    card->preview_origin = edge->config.previews.origin;
    card->has_preview_certificate = edge->config.previews.certificate_file != NULL;
    card->preview_port = edge->config.previews.address.port;

    edge->tasks = (Tasks){.send = nodes_send_relay, .userdata = &edge->nodes};
    edge->nodes.tasks = &edge->tasks;
    edge->front.inquirer = edge->e2b.inquirer = &edge->inquirer;
    edge->e2b.previews = &edge->previews;
    edge->inquirer.tasks = &edge->tasks;
    edge->inquirer.previews = &edge->previews;
    edge->inquirer.nodes = &edge->nodes;
    edge->previews = (Previews){
        .event = event,
        .tasks = &edge->tasks,
        .settings = &edge->config.previews,
        .on_question = inquirer_ask_soon,
        .userdata = &edge->inquirer,
    };
}

static int serve(Edge *edge, Error *error) {
    sd_event *event = loop_new();
    int r;

    log_as_daemon();
    program_hide_memory();
    connect_parts(edge, event);
    r = tls_identity_generate(&edge->front.server.identity, "Refit edge", edge->config.api.host, edge->pin.bytes,
                              error);
    if (r < 0)
        return r;

    r = nodes_listen(&edge->nodes, event, &edge->config.link, &edge->secret, error);
    if (r < 0)
        return r;

    r = front_listen(&edge->front, event, &edge->config.api, error);
    if (r < 0)
        return r;

    r = previews_listen(&edge->previews, error);
    if (r < 0)
        return r;

    r = e2b_server_start(&edge->e2b, event, error);
    if (r < 0)
        return r;

    tasks_start(&edge->tasks, event);
    inquirer_start(&edge->inquirer, event);
    log_info("serving at %s", edge->config.url);
    loop_run(event);
}

/* A question with no card is refused as bad input, but only once its token has been found good. */
static int check(const Edge *edge, bool json) {
    Checklist list = {0};
    Error error;
    int r = api_send(&edge->inquirer.api, "POST", EDGE_QUESTIONS_PATH, NULL, NULL, &error);

    checklist_add(&list, "configuration", SEVERITY_OK, NULL, "clients will be sent to %s", edge->config.url);
    if (r == -EINVAL)
        checklist_add(&list, "coordinator", SEVERITY_OK, NULL, "it takes this edge's token");
    else
        checklist_add(&list, "coordinator", SEVERITY_FAILURE,
                      "Check `coordinator`, and that the token is from `refit token create NAME --role edge`.", "%s",
                      error.message);
    return checklist_finish(&list, json);
}

static int run(int argc, char **argv, Error *error) {
    _cleanup_(arguments_done) Arguments arguments = {0};
    static Edge edge;
    int r;

    r = daemon_arguments_parse(argc, argv, options,
                               "Carries commands, copies and connections between clients and nodes.",
                               "refit-edge --config edge.yaml", &arguments, error);
    if (r <= 0)
        return r;

    r = edge_config_read(text_or(arguments_value(&arguments, "config"), EDGE_CONFIG_PATH), &edge.config, error);
    if (r < 0)
        return r;

    edge.inquirer.config = &edge.config;
    r = inquirer_read_token(&edge.inquirer, error);
    if (r < 0)
        return r;

    return arguments_flag(&arguments, "check") ? check(&edge, arguments_flag(&arguments, "json")) : serve(&edge, error);
}

int main(int argc, char **argv) {
    Error error = {0};

    program_start();
    return program_finish(run(argc, argv, &error), &error);
}
