#include "coordinator/web/assets.h"

#include "lib/base/embed.h"
#include "lib/base/text.h"

#define SCRIPT "text/javascript; charset=utf-8"

/* With Trusted Types required and no policy, no script can turn a string into markup. */
#define CONTENT_POLICY                                                                                               \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " \
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

#define FILES(X)                                        \
    X(page, "index.html", "text/html; charset=utf-8")   \
    X(style, "style.css", "text/css; charset=utf-8")    \
    X(icon, "icon.svg", "image/svg+xml")                \
    X(api_script, "api.js", SCRIPT)                     \
    X(charts_script, "charts.js", SCRIPT)               \
    X(colours_script, "colours.js", SCRIPT)             \
    X(dom_script, "dom.js", SCRIPT)                     \
    X(figures_script, "figures.js", SCRIPT)             \
    X(filters_script, "filters.js", SCRIPT)             \
    X(fleet_picture_script, "fleet-picture.js", SCRIPT) \
    X(format_script, "format.js", SCRIPT)               \
    X(links_script, "links.js", SCRIPT)                 \
    X(main_script, "main.js", SCRIPT)                   \
    X(node_grid_script, "node-grid.js", SCRIPT)         \
    X(paging_script, "paging.js", SCRIPT)               \
    X(parts_script, "parts.js", SCRIPT)                 \
    X(routes_script, "routes.js", SCRIPT)               \
    X(session_script, "session.js", SCRIPT)             \
    X(steps_script, "steps.js", SCRIPT)                 \
    X(words_script, "words.js", SCRIPT)                 \
    X(cve_page, "pages/cve.js", SCRIPT)                 \
    X(cves_page, "pages/cves.js", SCRIPT)               \
    X(incident_page, "pages/incident.js", SCRIPT)       \
    X(kernels_page, "pages/kernels.js", SCRIPT)         \
    X(latency_page, "pages/latency.js", SCRIPT)         \
    X(nodes_page, "pages/nodes.js", SCRIPT)             \
    X(overview_page, "pages/overview.js", SCRIPT)       \
    X(rollouts_page, "pages/rollouts.js", SCRIPT)       \
    X(sandbox_page, "pages/sandbox.js", SCRIPT)         \
    X(sandboxes_page, "pages/sandboxes.js", SCRIPT)     \
    X(search_page, "pages/search.js", SCRIPT)           \
    X(secret_page, "pages/secret.js", SCRIPT)           \
    X(security_page, "pages/security.js", SCRIPT)       \
    X(tenants_page, "pages/tenants.js", SCRIPT)         \
    X(triage_page, "pages/triage.js", SCRIPT)

#define AS_SYMBOL(symbol, name, type) EMBED(symbol, "coordinator/web/" name);
#define AS_ROW(symbol, name, type) {"/" name, type, symbol},

FILES(AS_SYMBOL)
EMBED(chart_library, "/usr/share/javascript/chart.js/chart.min.js");

static const struct { const char *path, *type, *text; } assets[] = {FILES(AS_ROW){"/chart.js", SCRIPT, chart_library}};

bool assets_serve(HttpRequest *request) {
    const char *path = streq(http_path(request), "/") ? "/index.html" : http_path(request);

    ARRAY_FOREACH(asset, assets, ELEMENTSOF(assets))
        if (streq(http_method(request), "GET") && streq(path, asset->path)) {
            http_add_header(request, "Content-Security-Policy", CONTENT_POLICY);
            http_add_header(request, "Referrer-Policy", "no-referrer");
            http_respond(request, 200, asset->type, asset->text);
            return true;
        }
    return false;
}
