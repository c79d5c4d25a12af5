/* Reads the requests about a sandbox's files. task-routes.c has their routes. */
#pragma once

#include "lib/edge/task-call.h"

int file_call_download(TaskCall *call);
int file_call_upload(TaskCall *call);
int file_call_stat(TaskCall *call);
int file_call_list(TaskCall *call);
int file_call_make_folder(TaskCall *call);
int file_call_move(TaskCall *call);
int file_call_remove(TaskCall *call);
int file_call_watch(TaskCall *call);
