#include "cli/markup.h"

#include <stdarg.h>

#include "lib/base/text.h"

#define STYLE                                                                                         \
    "body{font:16px/1.5 system-ui,sans-serif;max-width:56rem;margin:2rem auto;padding:0 1rem}"        \
    "h2{margin-top:2rem;font-size:1.15rem}table{border-collapse:collapse;width:100%;font-size:.9rem}" \
    "td,th{border-bottom:1px solid #8884;padding:.35rem .7rem .35rem 0;text-align:left;vertical-align:top}"

static void write_text(const Markup *markup, const char *text) {
    _cleanup_free_ char *safe = text_disarm(xstrdup(text));

    for (const char *c = safe; *c; c++)
        if (markup->is_html && strchr("&<>\"'", *c))
            fprintf(markup->out, "&#%d;", *c);
        else if (!markup->is_html && (strchr("\\`*_[]<>|#&~$@", *c) || startswith(c, "://")))
            fprintf(markup->out, "\\%c", *c);
        else
            fputc(*c, markup->out);
}

static void write_part(const Markup *markup, const char *tag, const char *before, const char *text, const char *after) {
    if (markup->is_html)
        fprintf(markup->out, "<%s>", tag);
    else
        fputs(before, markup->out);

    write_text(markup, text);
    if (markup->is_html)
        fprintf(markup->out, "</%s>\n", tag);
    else
        fputs(after, markup->out);
}

static void write_either(const Markup *markup, const char *html, const char *markdown) {
    fputs(markup->is_html ? html : markdown, markup->out);
}

void markup_begin(const Markup *markup, const char *title) {
    write_either(
        markup,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width\">\n<style>" STYLE "</style>\n",
        "");
    if (markup->is_html)
        write_part(markup, "title", "", title, "");
    write_part(markup, "h1", "# ", title, "\n");
}

void markup_heading(const Markup *markup, const char *text) {
    write_part(markup, "h2", "\n## ", text, "\n");
}

void markup_paragraph(const Markup *markup, const char *format, ...) {
    _cleanup_free_ char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    write_part(markup, "p", "\n", must(text), "\n");
}

void markup_list(const Markup *markup, const json_t *texts) {
    if (json_array_size(texts) == 0)
        return;

    write_either(markup, "<ul>\n", "\n");
    JSON_FOREACH(text, texts)
        write_part(markup, "li", "- ", text_or(json_string_value(text), ""), "\n");
    write_either(markup, "</ul>\n", "");
}

void markup_table(const Markup *markup, const json_t *rows, const Column *columns) {
    if (json_array_size(rows) == 0)
        return;

    write_either(markup, "<table>\n<tr>", "\n|");
    for (const Column *column = columns; column->heading; column++)
        write_part(markup, "th", " ", column->heading, " |");
    write_either(markup, "", "\n|");
    for (const Column *column = columns; column->heading; column++)
        write_either(markup, "", " --- |");

    JSON_FOREACH(row, rows) {
        write_either(markup, "<tr>", "\n|");
        for (const Column *column = columns; column->heading; column++) {
            _cleanup_free_ char *cell = format_at(row, column->path, column->format);

            write_part(markup, "td", " ", cell, " |");
        }
    }
    write_either(markup, "</table>\n", "\n");
}

void markup_end(const Markup *markup) {
    write_either(markup, "</html>\n", "");
}
