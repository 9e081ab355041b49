/* What an object needs of a microcontroller's flash and stack. */
#ifndef CODEGEN_FOOTPRINT_H
#define CODEGEN_FOOTPRINT_H

#include "codegen/machine.h"

typedef struct footprint {
    size_t code_bytes;  /* with the tables and the text, but not the data of define_data */
    size_t stack_bytes; /* of the deepest chain of calls within the object */
} footprint;

/* Compiles a copy of the module, which must be complete but for its data. */
footprint measure_footprint(machine *m, text *error);

#endif
