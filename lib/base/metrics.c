#include "lib/base/metrics.h"

#include "lib/base/text.h"

void metrics_family(Metrics *metrics, const char *name, const char *help) {
    _cleanup_free_ char *head =
        xasprintf("# HELP %s %s\n# TYPE %s %s\n", name, help, name, endswith(name, "_total") ? "counter" : "gauge");

    metrics->name = name;
    buffer_append_text(&metrics->text, head);
}

static void write_value(Metrics *metrics, const char *value) {
    _cleanup_free_ char *safe = text_disarm(xstrdup(value));

    for (const char *c = safe; *c; c++) {
        if (*c == '"' || *c == '\\')
            buffer_append_text(&metrics->text, "\\");
        buffer_append(&metrics->text, c, 1);
    }
}

void metrics_add(Metrics *metrics, double value, const char *const *labels) {
    _cleanup_free_ char *end = xasprintf("%s %.15g\n", labels[0] ? "}" : "", value);

    buffer_append_text(&metrics->text, metrics->name);
    for (size_t i = 0; labels[i]; i += 2) {
        buffer_append_text(&metrics->text, i == 0 ? "{" : ",");
        buffer_append_text(&metrics->text, labels[i]);
        buffer_append_text(&metrics->text, "=\"");
        write_value(metrics, labels[i + 1]);
        buffer_append_text(&metrics->text, "\"");
    }
    buffer_append_text(&metrics->text, end);
}

void metrics_single(Metrics *metrics, const char *name, const char *help, double value) {
    metrics_family(metrics, name, help);
    metrics_add(metrics, value, (const char *const[]){NULL});
}

void metrics_done(Metrics *metrics) {
    buffer_done(&metrics->text);
}
