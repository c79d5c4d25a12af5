/* The edge that is built into the coordinator, so that a fleet needs no other. Its tasks go over the link. */
#pragma once

#include "coordinator/link/hub.h"
#include "lib/edge/previews.h"

typedef struct OwnEdge {
    Hub *hub;
    Tasks tasks;
    Previews previews;
    Watch review, tick;
} OwnEdge;

/* It listens for previews only once there is one. */
void own_edge_start(OwnEdge *edge, sd_event *event, Hub *hub, PreviewSettings *settings);

void own_edge_note(OwnEdge *edge, RecordKind kind, const void *record);

/* Puts a permit and a share of the coordinator into `start`, for task_start(). The caller frees the permit. */
int own_edge_permit(OwnEdge *edge, const Caller *caller, Sandbox *sandbox, TaskStart *start, Permit **ret,
                    Error *error);
