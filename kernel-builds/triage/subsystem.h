/* The subsystem that a commit's title starts with, as in "netfilter: nf_tables: ...", held against a build. */
#pragma once

#include "kernel-builds/evidence/subject.h"
#include "kernel-builds/triage/advisory.h"

/* Each gives its evidence in words, or NULL. */

/* The title names an option that is off, or a folder or a file whose name no compiled file has. */
char *title_names_absent_subsystem(const Advisory *advisory, const Subject *subject);

/* The title names the folder of this file, and nearly all of that is left out. */
char *title_names_folder_of(const Advisory *advisory, const Subject *subject, const char *path);

/* Two signs in one: the title names a subsystem of which nothing is compiled, and the record lists a file of it. What
 * else the fix touches then only serves that. */
char *title_names_listed_file(const Advisory *advisory, const Subject *subject);

/* This tree lacks the file's whole folder, and no compiled file can be what that was made from. */
char *trace_missing_file(const Subject *subject, const char *path);
