/* One way for every list to be paged and filtered. */
#pragma once

#include "coordinator/api/request.h"

/* Gives NULL for a record that is to be left out. */
typedef json_t *(*Describer)(const Request *request, const void *record);

/* {key: [...], "next": CURSOR}: a page of the records in the order of their keys. The route takes PAGING, and any
 * other parameter of it that is named as one of a row's keys is a filter. The second also sends it. */
int request_page(Request *request, const char *key, const Map *records, Describer describe, json_t **ret);
int request_reply_list(Request *request, const char *key, const Map *records, Describer describe);

/* The parts of that, for a list that is too long to sort. */
typedef struct Paging {
    uint64_t limit;
    Buffer after; /* the last key of the page before; empty for the first */
} Paging;

int request_read_paging(Request *request, const char *key, Paging *paging);
bool paging_admits(const Paging *paging, const char *key);
void paging_done(Paging *paging);

/* Takes `rows`. `last` is the key of their last, or NULL if no page follows. */
json_t *page_make(const char *key, json_t *rows, const char *last);

#define PAGING "limit", "cursor"

/* For a list whose order needs keys of its own. */
typedef struct KeyedList {
    Map records;
    Vector keys;
} KeyedList;

void keyed_list_add(KeyedList *list, char *key, const void *record); /* takes `key` */
void keyed_list_done(KeyedList *list);

/* As the start of a key, for an order by a number that is rising or falling. */
#define KEY_NUMBER "%020" PRIu64
