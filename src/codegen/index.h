/* Computing size and index expressions. */
#ifndef CODEGEN_INDEX_H
#define CODEGEN_INDEX_H

#include "codegen/builder.h"
#include "ir/dim.h"

/* Half of what 32 bits hold, which leaves room for the lanes and tiles past an end. */
enum { MOST_NARROW_INDEX = INT32_MAX / 2 };

typedef struct index_binding {
    kt_dim symbol;
    cg_value value; /* a size, or a vector of them */
    int depth;      /* how many loops were around when it was bound */
} index_binding;

typedef struct index_scope {
    codegen *cg;
    dim_pool *dims;
    VECTOR(index_binding) bindings;
    bool hoists; /* computes before a loop what its steps do not change in an index */
    VECTOR(LLVMBasicBlockRef) preheaders; /* then, the block before each loop around */
} index_scope;

/* Binding a constant does nothing, so a loop of one step needs no care. */
void cg_bind(index_scope *scope, kt_dim symbol, cg_value number);

/* A loop of `symbol` from 0. */
cg_loop cg_for_index(index_scope *scope, kt_dim symbol, cg_value end);
void cg_end_for_index(index_scope *scope, cg_loop loop);

/* As a size. Where that has 32 bits, a larger value wraps around, as an address does. */
cg_value cg_index(const index_scope *scope, kt_dim index);

/* As an integer of 32 or 64 bits. */
cg_value cg_index_in(const index_scope *scope, kt_dim index, unsigned bits);

/* The fewer of 32 and 64 that hold all its values. */
unsigned cg_bits_for(const index_scope *scope, kt_dim index);

/* Whether all its symbols are bound. */
bool cg_can_index(const index_scope *scope, kt_dim index);

#endif
