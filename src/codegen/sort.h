/* The emitter of argsort. */
#ifndef CODEGEN_SORT_H
#define CODEGEN_SORT_H

#include "codegen/index.h"
#include "ir/graph.h"

void emit_argsort(const index_scope *scope, const kt_tensor *node, cg_value keys, cg_value order);

#endif
