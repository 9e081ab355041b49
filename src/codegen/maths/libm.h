/* Calls of the C library, for the few inputs that inline code does not serve. */
#ifndef CODEGEN_MATHS_LIBM_H
#define CODEGEN_MATHS_LIBM_H

#include "codegen/builder.h"

/* Calls the f64 function on each lane. `y` is NULL for a function of one argument. */
cg_value cg_call_libm(codegen *cg, const char *name, cg_value x, cg_value y);

/* The function of x in the lanes where `is_rare` holds, and `usual` in the others. A vector with no
 * such lane makes no call. */
cg_value cg_call_libm_where(codegen *cg, cg_value is_rare, const char *name, cg_value x,
                            cg_value usual);

#endif
