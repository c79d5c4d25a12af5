#include "lib/base/metrics.h"

#include "lib/base/text.h"

static void write_text(Metrics *metrics, const char *text) {
    buffer_append(&metrics->text, text, strlen(text));
}

void metrics_family(Metrics *metrics, const char *name, const char *help) {
    _cleanup_free_ char *head =
        xasprintf("# HELP %s %s\n# TYPE %s %s\n", name, help, name, endswith(name, "_total") ? "counter" : "gauge");

    metrics->name = name;
    write_text(metrics, head);
}

static void write_value(Metrics *metrics, const char *value) {
    _cleanup_free_ char *safe = text_disarm(xstrdup(value));

    for (const char *c = safe; *c; c++) {
        if (*c == '"' || *c == '\\')
            write_text(metrics, "\\");
        buffer_append(&metrics->text, c, 1);
    }
}

void metrics_add(Metrics *metrics, double value, const char *const *labels) {
    _cleanup_free_ char *end = xasprintf("%s %.15g\n", labels[0] ? "}" : "", value);

    write_text(metrics, metrics->name);
    for (size_t i = 0; labels[i]; i += 2) {
        write_text(metrics, i == 0 ? "{" : ",");
        write_text(metrics, labels[i]);
        write_text(metrics, "=\"");
        write_value(metrics, labels[i + 1]);
        write_text(metrics, "\"");
    }
    write_text(metrics, end);
}

void metrics_single(Metrics *metrics, const char *name, const char *help, double value) {
    metrics_family(metrics, name, help);
    metrics_add(metrics, value, (const char *const[]){NULL});
}

void metrics_done(Metrics *metrics) {
    buffer_done(&metrics->text);
}
