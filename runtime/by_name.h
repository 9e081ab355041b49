/* An instance's variables by their names. Both runtimes build the public calls from these two,
 * which are in access.c and in bare/variables.c. */
#ifndef KERATIN_RUNTIME_BY_NAME_H
#define KERATIN_RUNTIME_BY_NAME_H

#include "runtime/abi.h"

/* Copies `count` elements out of the variable, or with `writes` into it. */
kt_status kt_rt_copy_variable(kt_instance *instance, const char *name, kt_dtype dtype, void *values,
                              size_t count, bool writes);

/* Makes `cause` the instance's error. */
kt_status kt_rt_refuse_variable(kt_instance *instance, const char *name, const char *cause);

#endif
