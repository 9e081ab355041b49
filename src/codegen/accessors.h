/* What an object offers on its variables: their list, and calls that read and set them. */
#ifndef CODEGEN_ACCESSORS_H
#define CODEGEN_ACCESSORS_H

#include "codegen/identifiers.h"
#include "codegen/module.h"

/* What follows MODEL_ in an accessor's name: `wanted`, with a number if a function of the user's
 * has that name. */
const char *accessor_suffix(arena *memory, const module_plan *plan, const char *wanted);

typedef struct learning_rate {
    const char *variable;
    const char *getter, *setter; /* suffixes */
} learning_rate;
typedef VECTOR(learning_rate) learning_rate_list;

/* Those among the object's variables. If there are several, each is named after its optimizer. */
learning_rate_list object_learning_rates(arena *memory, const module_plan *plan);

/* Their part of the header. */
void print_accessors(text *out, const module_plan *plan, name_set *macros);

#endif
