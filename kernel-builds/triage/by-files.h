/* Whether a bug that a version has is in what one build compiled, from the files that its fix touches. */
#pragma once

#include "kernel-builds/evidence/subject.h"
#include "kernel-builds/triage/judgement.h"

/* What one listed file shows, from the least alarming to the most. */
typedef enum FileState {
    FILE_NO_CODE,        /* documentation, tests and the like */
    FILE_NOT_COMPILED,   /* code that this tree has, and this build left out */
    FILE_FOLDER_UNUSED,  /* not in this tree, and nothing is compiled where it would be */
    FILE_MAY_HAVE_MOVED, /* not in this tree, and its code may be in a compiled file */
    FILE_HEADER_USED,
    FILE_COMPILED,
    FILE_STATE_COUNT,
} FileState;

/* x86's code is regrouped with no regard to names: arch/x86/boot/startup/ was cut from arch/x86/kernel/. */
bool is_in_new_folder_of_our_processor(const Subject *subject, const char *path);

FileState file_state(const Subject *subject, const char *path);

/* Turns an `affected` by version into affected, not-built or review, and adds to its reason. */
void judge_by_files(const Advisory *advisory, const Subject *subject, Judgement *judgement);

/* Whether the verdict would be not-built with this config option off. */
bool is_left_out_without(const Advisory *advisory, const Subject *subject, const char *option);
