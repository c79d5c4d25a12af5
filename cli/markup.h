/* Documents for people, as Markdown or as HTML. Whatever they are given stays text. */
#pragma once

#include <stdio.h>

#include "cli/output.h"

typedef struct Markup {
    FILE *out;
    bool is_html;
} Markup;

void markup_begin(const Markup *markup, const char *title);
void markup_heading(const Markup *markup, const char *text);
void markup_paragraph(const Markup *markup, const char *format, ...) _printf_(2, 3);

/* Each writes nothing for an empty list. */
void markup_list(const Markup *markup, const json_t *texts);
void markup_table(const Markup *markup, const json_t *rows, const Column *columns);

void markup_end(const Markup *markup);
