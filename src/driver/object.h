/* What the parts of kt_emit_object share. */
#ifndef DRIVER_OBJECT_H
#define DRIVER_OBJECT_H

#include "driver/compile.h"
#include "support/file_set.h"

typedef struct emission {
    compilation c;
    kt_object_options options;
    const char *path;   /* without an extension */
    const char *folder; /* empty, or with its last slash */
    const char *code;   /* the path of the object, or of the text in its place */
    file_set drafts;
    VECTOR(kt_object_file) files;
    kt_object_report report;
} emission;

/* The runtime as two files. The build makes these. */
extern const bytes runtime_header, runtime_source, bare_runtime_source;

/* firmware.c. Completes the report for a microcontroller, or refuses what that cannot run. */
bool describe_firmware(emission *e, text *error);

/* link.c. The library is linked from the drafts of the object and of the runtime. */
bool link_shared_library(const emission *e, const char *library, text *error);
const char *library_ending(const platform *system);
const char *link_line(const emission *e);

/* self_test.c. Runs the functions in this process, and appends a C program that repeats that. */
bool print_self_test(text *out, const emission *e, text *error);

#endif
