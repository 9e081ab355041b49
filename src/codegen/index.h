/* Computing size and index expressions. */
#ifndef CODEGEN_INDEX_H
#define CODEGEN_INDEX_H

#include "codegen/builder.h"
#include "ir/dim.h"

typedef struct index_binding {
    kt_dim symbol;
    cg_value value; /* an i64, or a vector of them */
} index_binding;

typedef struct index_scope {
    codegen *cg;
    dim_pool *dims;
    VECTOR(index_binding) bindings;
} index_scope;

/* Binding a constant does nothing, so a loop of one step needs no care. */
void cg_bind(index_scope *scope, kt_dim symbol, cg_value number);

cg_value cg_index(const index_scope *scope, kt_dim index);

/* Whether all its symbols are bound. */
bool cg_can_index(const index_scope *scope, kt_dim index);

#endif
