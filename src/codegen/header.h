/* The C header of an object. */
#ifndef CODEGEN_HEADER_H
#define CODEGEN_HEADER_H

#include "codegen/module.h"
#include "keratin/module.h"

/* Whether the model and its functions can have these names in C and C++; if not, says why. */
bool check_exported_names(arena *scratch, const char *model, const ir_function *functions,
                          size_t count, text *error);

/* `out` has an arena that never returns NULL. */
void print_header(text *out, const module_plan *plan, const kt_object_options *options,
                  const kt_object_report *facts);

#endif
