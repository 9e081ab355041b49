#include "codegen/data.h"

#include <string.h>

/* Each level folds its own copy of a constant, and nothing larger than this is folded. */
enum { MOST_COMPARED_BYTES = 1 << 16 };

/* Longer than 8 bytes, since LLVM gives a shorter name in a COFF file without its terminator. */
static const char *data_name(codegen *cg, const module_plan *plan) {
    return text_format(cg->memory, "data.of.%s", plan->name);
}

static const data_piece *piece_for(arena *memory, module_plan *plan, const void *data,
                                   int64_t size) {
    bool is_small = size && size <= MOST_COMPARED_BYTES;
    map *known = is_small ? &plan->pieces_by_contents : &plan->pieces_by_address;
    const void *key = is_small ? data : (const void *)&data;
    size_t key_bytes = is_small ? (size_t)size : sizeof data;
    data_piece *piece = map_get(known, key, key_bytes);
    if (piece) return piece;

    piece = arena_copy(memory, &(data_piece){data, plan->data_bytes, size}, 1, sizeof *piece);
    plan->data_bytes += round_up(size, KT_RT_ALIGNMENT);
    PUSH(memory, plan->data, *piece);
    map_put(memory, known, key, key_bytes, piece);
    return piece;
}

cg_value module_data(codegen *cg, module_plan *plan, const void *data, int64_t size) {
    const char *name = data_name(cg, plan);
    cg_value all = LLVMGetNamedGlobal(cg->module, name);
    if (!all) all = LLVMAddGlobal(cg->module, LLVMArrayType2(cg_int_type(cg, 8), 0), name);
    cg_value offset = cg_i64(cg, piece_for(cg->memory, plan, data, size)->offset);
    return LLVMConstGEP2(cg_int_type(cg, 8), all, &offset, 1);
}

const char *define_data(machine *m, const module_plan *plan, bool with_contents) {
    codegen *cg = machine_codegen(m);
    const char *name = data_name(cg, plan);
    cg_value declared = LLVMGetNamedGlobal(cg->module, name);
    if (!declared) return NULL;

    size_t size = MAX(plan->data_bytes, 1);
    cg_value contents = LLVMConstNull(LLVMArrayType2(cg_int_type(cg, 8), size));
    if (with_contents) {
        char *all = NEW_ARRAY(cg->memory, char, size);
        FOR_EACH (piece, plan->data)
            if (piece->bytes) memcpy(all + piece->offset, piece->data, piece->bytes);
        contents = LLVMConstStringInContext2(cg->context, all, size, true);
    }
    cg_value defined = cg_global(cg, contents);
    LLVMSetLinkage(defined, LLVMInternalLinkage);
    LLVMSetAlignment(defined, KT_RT_ALIGNMENT);
    LLVMReplaceAllUsesWith(declared, defined);
    LLVMDeleteGlobal(declared);
    LLVMSetValueName2(defined, name, strlen(name));
    return name;
}

int64_t module_variable(codegen *cg, module_plan *plan, const kt_tensor *variable) {
    size_t length = strlen(variable->text), number = plan->variables.count;
    const size_t *known = map_get(&plan->variable_numbers, variable->text, length);
    if (known) return (int64_t)*known;
    PUSH(cg->memory, plan->variables, variable);
    map_put(cg->memory, &plan->variable_numbers, variable->text, length,
            arena_copy(cg->memory, &number, 1, sizeof number));
    return (int64_t)number;
}

cg_value constant_record(codegen *cg, cg_values fields) {
    return LLVMConstStructInContext(cg->context, (cg_value *)fields.items, fields.count, false);
}

/* Zeros need no room. */
static cg_value initial_value(codegen *cg, module_plan *plan, const kt_tensor *variable) {
    const kt_buffer *stored = kt_array_buffer(kt_store_find(plan->store, variable->text));
    size_t size = plan->embeds_variables ? kt_buffer_bytes(stored) : 0;
    for (size_t i = 0; i < size; i++)
        if (((const char *)stored->data)[i])
            return module_data(cg, plan, stored->data, (int64_t)size);
    return LLVMConstNull(cg_pointer_type(cg));
}

/* The assignments of all the functions, by their variables' names. */
static map assignments(arena *memory, const module_plan *plan) {
    map found = {0};
    FOR_EACH (p, plan->programs)
        FOR_EACH (node, (*p)->function.body->nodes)
            if ((*node)->op == OP_assign)
                map_put(memory, &found, (*node)->text, strlen((*node)->text), *node);
    return found;
}

cg_value emit_variable_table(codegen *cg, module_plan *plan) {
    map written = assignments(cg->memory, plan);
    VECTOR(cg_value) rows = {0};
    FOR_EACH (variable, plan->variables) {
        const ir_type *type = &(*variable)->type;
        cg_value shape[KT_MAX_RANK];
        for (int axis = 0; axis < type->rank; axis++)
            shape[axis] = cg_i64(cg, type->dims[axis]);
        bool is_written = map_get(&written, (*variable)->text, strlen((*variable)->text));
        cg_value row = constant_record(
            cg, VALUES(cg_string(cg, (*variable)->text), cg_i64(cg, type->dtype),
                       cg_i64(cg, type->rank),
                       cg_global(cg, LLVMConstArray2(cg_int_type(cg, 64), shape, type->rank)),
                       initial_value(cg, plan, *variable), cg_i64(cg, is_written)));
        PUSH(cg->memory, rows, row);
    }
    return cg_global(cg, constant_record(cg, (cg_values){rows.count, rows.items}));
}
